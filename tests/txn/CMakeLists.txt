baton_test(txn_test
  SOURCES listing_test.cc memory_test.cc model_test.cc one_shot_steps_test.cc one_shot_test.cc
          transaction_test.cc usage_test.cc commit/durability_test.cc commit/idempotency_test.cc
          commit/pipeline_test.cc commit/versioned_puts_test.cc
          commit/write_test.cc common/transaction_ids_test.cc
          history/history_model_test.cc history/history_test.cc lifetime/expiry_test.cc
          lifetime/lease_test.cc lock/delay_test.cc lock/lock_stress_test.cc lock/lock_table_test.cc
          lock/lock_test.cc lock/one_shot_range_test.cc lock/retry_gate_test.cc lock/retry_test.cc
          lock/work_queue_test.cc read/mget_test.cc
          recovery/checkpoint_test.cc recovery/recovery_test.cc
          ssi/order_test.cc ssi/pruning_test.cc ssi/validator_test.cc watch/watch_test.cc
  LIBRARIES baton_engine_support)
