baton_test(interleaving_test
  SOURCES actor.cc scripts.cc stage.cc committers_test.cc prefetch_test.cc readers_test.cc
          storage_test.cc versioned_puts_test.cc
  LIBRARIES baton_history_engine_driver)
