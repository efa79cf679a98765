baton_test(proto_test SOURCES coding_test.cc poll_policy_test.cc LIBRARIES baton_proto)
