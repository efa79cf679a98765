find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# baton_test(NAME SOURCES file... LIBRARIES lib...) makes each of its cases a CTest test.
function(baton_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} baton_test_support GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE BATON_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(support)
if(NOT BATON_ENGINE_ONLY)
  add_subdirectory(client)
  add_subdirectory(system)
  add_subdirectory(bench)
endif()
add_subdirectory(history)
if(BATON_PAUSE_POINTS)
  add_subdirectory(interleaving)
endif()
