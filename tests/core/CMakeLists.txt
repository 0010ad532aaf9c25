fleetvet_test(core SOURCES results/record_test.cpp results/settings_test.cpp base/text_test.cpp stats/change_points_test.cpp
  stats/short_median_test.cpp stats/stopping_rule_test.cpp)
