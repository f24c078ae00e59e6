<?xml version="1.0" encoding="UTF-8"?>
<!-- Finds a peer in 0.3 s instead of 3, and misses a dead one after 3 s instead of 20. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="dt_rl_participant" is_default_profile="true">
    <rtps>
      <!-- Room for a few camera frames. Linux caps these at net.core.wmem_max and rmem_max. -->
      <sendSocketBufferSize>4194304</sendSocketBufferSize>
      <listenSocketBufferSize>8388608</listenSocketBufferSize>
      <builtin>
        <discovery_config>
          <leaseDuration><sec>3</sec></leaseDuration>
          <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="dt_rl_writer" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod>
    </times>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </data_writer>
</profiles>
