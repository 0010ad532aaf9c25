fleetvet_library(launchers
  SOURCES
    client.cpp
    command.cpp
    hold_limits.cpp
    kubernetes/api.cpp
    kubernetes/devices.cpp
    kubernetes/drainer.cpp
    kubernetes/job.cpp
    kubernetes/launcher.cpp
    kubernetes/objects.cpp
    kubernetes/own_cordon.cpp
    local.cpp
    mpi.cpp
    registry.cpp
    slurm/allocation.cpp
    slurm/cluster.cpp
    slurm/config.cpp
    slurm/drainer.cpp
    slurm/launcher.cpp
    slurm/reservations.cpp
    slurm/running_job.cpp
    slurm/step_launcher.cpp
    slurm/steps.cpp
    slurm/submission.cpp
    ssh.cpp
  PUBLIC fleetvet_platform nlohmann_json::nlohmann_json)
target_compile_options(fleetvet_launchers PRIVATE $<$<CONFIG:Release>:-O1>) # it waits for other programs
