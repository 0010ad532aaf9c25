fleetvet_library(amdgpu SOURCES sysfs.cpp PUBLIC fleetvet_health fleetvet_worker)

fleetvet_worker(amdgpu SOURCES main.cpp LIBRARIES fleetvet_amdgpu)
