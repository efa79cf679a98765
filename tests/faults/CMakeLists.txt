baton_test(faults_test
  SOURCES bounds_test.cc crash_sweep_test.cc damage_sweep_test.cc fake_disk_test.cc
          io_error_sweep_test.cc ledger.cc life.cc
  LIBRARIES baton_engine_support)
if(BATON_SANITIZE STREQUAL "thread")
  target_compile_definitions(faults_test PRIVATE BATON_SWEEP_STRIDE=20)
elseif(BATON_SANITIZE)
  target_compile_definitions(faults_test PRIVATE BATON_SWEEP_STRIDE=8)
else()
  target_compile_definitions(faults_test PRIVATE BATON_SWEEP_STRIDE=1)
endif()
