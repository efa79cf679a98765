# Python never runs under a sanitizer, and the other suites already put the programs under one.
if(BATON_SANITIZE)
  return()
endif()

find_program(BATON_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  cmake_path(GET module STEM name)
  add_test(NAME docs.${name} COMMAND ${BATON_PYTHON} -B -m pytest ${module})
  set_tests_properties(docs.${name} PROPERTIES
    ENVIRONMENT BATON_TEST_PROGRAMS=$<TARGET_FILE_DIR:baton-server>)
endforeach()
