if(NOT BATON_SANITIZE)
  find_program(BATON_PYTHON python3 HINTS /usr/bin REQUIRED)
  add_test(NAME layout.test_includes
           COMMAND ${BATON_PYTHON} -B -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/test_includes.py)
endif()
