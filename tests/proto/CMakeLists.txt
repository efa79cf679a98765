baton_test(proto_test SOURCES coding_test.cc LIBRARIES baton_proto)
