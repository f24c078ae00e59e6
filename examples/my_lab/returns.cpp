// Logs each episode's return.
#include <dt_rl_msgs/msg/episode.hpp>
#include <rclcpp/rclcpp.hpp>

int main(int argc, char ** argv)
{
  rclcpp::init(argc, argv);
  auto node = rclcpp::Node::make_shared("returns");
  auto episodes = node->create_subscription<dt_rl_msgs::msg::Episode>(
    "episode", 10, [&](const dt_rl_msgs::msg::Episode & episode) {
      RCLCPP_INFO(node->get_logger(), "an episode returned %.2f", episode.episode_return);
    });
  rclcpp::spin(node);
}
