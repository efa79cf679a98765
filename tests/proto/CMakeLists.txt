baton_test(proto_test SOURCES buffers_test.cc coding_test.cc poll_policy_test.cc LIBRARIES baton_proto)
