<robot name="two_links">
  <link name="base" />
  <link name="upper_arm" />
  <link name="forearm" />
  <link name="tool0" />
  <joint name="shoulder" type="revolute">
    <parent link="base" /> <child link="upper_arm" /> <origin xyz="0 0 0.2" /> <axis xyz="0 1 0" />
    <limit lower="-1.5" upper="1.5" velocity="2" effort="20" />
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm" /> <child link="forearm" /> <origin xyz="0 0 0.4" /> <axis xyz="0 1 0" />
    <limit lower="0.2" upper="2.8" velocity="2" effort="20" />
  </joint>
  <joint name="flange" type="fixed">
    <parent link="forearm" /> <child link="tool0" /> <origin xyz="0 0 0.4" />
  </joint>
</robot>