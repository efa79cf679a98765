#pragma once

// How the gateway spells etcd's methods, messages and errors. Includes gRPC.
//
// Threads: any.

#include <google/protobuf/descriptor.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <string>
#include <string_view>

namespace baton::server::etcd {

using MethodDescriptor = google::protobuf::MethodDescriptor;

// Null unless `path` is that of a method which is served.
const MethodDescriptor* MethodAt(std::string_view path);

grpc::Status RequestFromJson(const MethodDescriptor& method, const std::string& json,
                             grpc::ByteBuffer& request);
// It uses up `response`.
grpc::Status ResponseToJson(const MethodDescriptor& method, grpc::ByteBuffer& response,
                            std::string& json);

// The HTTP status that stands for a failure, and its body alone or within a stream.
unsigned HttpStatusOf(grpc::StatusCode code);
std::string Describe(const grpc::Status& failure);
std::string DescribeInStream(const grpc::Status& failure);

}  // namespace baton::server::etcd
