fleetvet_test(fabric SOURCES fabric/fabric_test.cpp LIBRARIES fleetvet_formats fleetvet_history fleetvet_validator)
fleetvet_test(formats SOURCES results/json_test.cpp results/table_test.cpp topology/topology_test.cpp LIBRARIES fleetvet_formats)
fleetvet_test(incidents SOURCES incidents/incidents_test.cpp incidents/sacct_test.cpp
  LIBRARIES fleetvet_formats fleetvet_synthetic_incidents)
fleetvet_test(prometheus_answer SOURCES prometheus/prometheus_test.cpp LIBRARIES fleetvet_formats)
fleetvet_test(readers SOURCES superbench/superbench_test.cpp tools/acceptance_tools_test.cpp tools/dcgm_test.cpp
  tools/many_nodes_test.cpp tools/rocm_test.cpp tools/tools_test.cpp LIBRARIES fleetvet_formats fleetvet_validator)
