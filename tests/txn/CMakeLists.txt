baton_test(txn_test
  SOURCES apply_test.cc checkpoint_test.cc durability_test.cc expiry_test.cc lock_stress_test.cc
          lock_test.cc memory_test.cc model_test.cc order_test.cc pruning_test.cc receipt_test.cc
          recovery_test.cc retry_test.cc transaction_test.cc watch_test.cc work_queue_test.cc
  LIBRARIES baton_engine_support)
