"""The settings of `policy_node`."""

from pydantic import BaseModel, ConfigDict

from dt_rl_core.settings.fields import Count, PathText, setting


class PolicySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    policy_file: PathText = setting(..., "What `dt-rl export` wrote, or the run folder with it.")
    episodes: Count | None = setting(None, "How many. Unset, until it is stopped.", ge=1, le=10**9)
    seed: Count = setting(0, "Fixes the episodes, as in `dt-rl evaluate`.", ge=0, le=2**32 - 1)
    record: bool = setting(False, "Write observations, actions and episodes to an MCAP rosbag2.")
    output: PathText = setting("", "The folder for that. Unset, it is the policy file's.")
