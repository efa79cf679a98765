# Python never runs under a sanitizer, and the other suites already put the server under one.
if(BATON_SANITIZE)
  return()
endif()

# Debian's own, since no other interpreter sees its grpcio.
find_program(BATON_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module ${modules})
  cmake_path(GET module STEM name)
  add_test(NAME python.${name} COMMAND ${BATON_PYTHON} -B -m pytest ${module})
  set_tests_properties(python.${name} PROPERTIES
    ENVIRONMENT BATON_TEST_SERVER=$<TARGET_FILE:baton-server>)
endforeach()
