fleetvet_test(health SOURCES amdgpu_log_test.cpp kernel_log_test.cpp limits_test.cpp nvidia_smi_test.cpp xid_table_test.cpp
  LIBRARIES fleetvet_formats fleetvet_health)
fleetvet_test(telemetry SOURCES telemetry_test.cpp LIBRARIES fleetvet_formats fleetvet_health fleetvet_validator)
fleetvet_test(recordings LABEL e2e SOURCES recordings_test.cpp
  LIBRARIES fleetvet_test_site DEPENDS fleetvet fleetvet-nvml gpu_standins)
