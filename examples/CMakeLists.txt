# Built as a user would build them: against the public headers alone.
foreach(example flash_sale job_queue ledger)
  add_executable(example_${example} ${example}.cc)
  target_link_libraries(example_${example} PRIVATE baton::client)
  set_target_properties(example_${example} PROPERTIES
    OUTPUT_NAME ${example} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/examples)
endforeach()
