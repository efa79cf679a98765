find_package(nlohmann_json CONFIG REQUIRED)

baton_test(bench_test
  SOURCES program_test.cc statistics_test.cc
  LIBRARIES baton_system_support nlohmann_json::nlohmann_json)
add_dependencies(bench_test baton-bench)

# The parts of scripts/compare that need no peer. Python never runs under a sanitizer.
if(NOT BATON_SANITIZE)
  find_program(BATON_PYTHON python3 HINTS /usr/bin REQUIRED)
  foreach(name test_probes test_report)
    add_test(NAME compare.${name} COMMAND ${BATON_PYTHON} -B -m pytest
             ${CMAKE_CURRENT_SOURCE_DIR}/compare/${name}.py)
    set_tests_properties(compare.${name} PROPERTIES
      ENVIRONMENT BATON_TEST_PROGRAMS=$<TARGET_FILE_DIR:baton-bench>)
  endforeach()
endif()
