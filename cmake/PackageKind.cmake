# CPack reads this once for each kind of package.

# Both tarballs unpack into the one folder fleetvet-VERSION.
if(CPACK_GENERATOR STREQUAL "TGZ")
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
endif()
