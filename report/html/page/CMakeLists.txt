# Each comes after those whose constants it reads as it loads.
set(scripts
  words.js
  data.js
  elements.js
  table.js
  chart.js
  cells.js
  evidence.js
  telemetry.js
  glossary.js
  basis.js
  states.js
  overview.js
  heat_map.js
  network.js
  outlook.js
  simulation.js
  node_list.js
  node_page.js
  main.js)
list(JOIN scripts "," script_list)
add_custom_command(OUTPUT page_source.cpp
  COMMAND "${CMAKE_COMMAND}" "-DSCRIPTS=${script_list}" -DOUTPUT=page_source.cpp -P "${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake"
  DEPENDS embed.cmake page.css page.html ${scripts}
  VERBATIM)
fleetvet_library(page SOURCES "${CMAKE_CURRENT_BINARY_DIR}/page_source.cpp")
