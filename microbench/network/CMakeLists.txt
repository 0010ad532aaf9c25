fleetvet_library(network
  SOURCES pair.cpp rendezvous.cpp socket.cpp wire.cpp
  PUBLIC fleetvet_worker)

fleetvet_worker(network SOURCES main.cpp port_health.cpp tcp.cpp LIBRARIES fleetvet_network fleetvet_placement)
