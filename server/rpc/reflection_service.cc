// The standard reflection service, under both its names. gRPC's own has only the older, and takes a
// thread for each call.

#include <google/protobuf/descriptor.pb.h>

#include <set>
#include <string>

#include "proto/buffers.h"
#include "server/rpc/request_message.h"
#include "server/rpc/services.h"
#include "server/session/scoped_count.h"

namespace baton::server {
namespace {

namespace reflection = grpc::reflection::v1;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using ReflectionRequest = reflection::ServerReflectionRequest;
using ReflectionResponse = reflection::ServerReflectionResponse;

void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    reflection::FileDescriptorResponse& response) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto copy;
  file.CopyTo(&copy);
  response.add_file_descriptor_proto(copy.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) {
    AddWithImports(*file.dependency(i), added, response);
  }
}

void SetError(grpc::StatusCode code, const char* message, ReflectionResponse& response) {
  response.mutable_error_response()->set_error_code(code);
  response.mutable_error_response()->set_error_message(message);
}

void SetFile(const FileDescriptor* file, ReflectionResponse& response) {
  if (file == nullptr) return SetError(grpc::NOT_FOUND, "no such file or symbol", response);
  std::set<const FileDescriptor*> added;
  AddWithImports(*file, added, *response.mutable_file_descriptor_response());
}

ReflectionResponse Reflect(const ReflectionRequest& request) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  ReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  switch (request.message_request_case()) {
    case ReflectionRequest::kListServices:
      for (const char* const name :
           {v1::Admin::service_full_name(), v1::Baton::service_full_name(),
            grpc::health::v1::Health::service_full_name(),
            reflection::ServerReflection::service_full_name(),
            grpc::reflection::v1alpha::ServerReflection::service_full_name()}) {
        response.mutable_list_services_response()->add_service()->set_name(name);
      }
      break;
    case ReflectionRequest::kFileByFilename:
      SetFile(pool.FindFileByName(request.file_by_filename()), response);
      break;
    case ReflectionRequest::kFileContainingSymbol:
      SetFile(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
      break;
    case ReflectionRequest::kFileContainingExtension:  // None of our messages has any.
      SetError(grpc::NOT_FOUND, "no such extension", response);
      break;
    case ReflectionRequest::kAllExtensionNumbersOfType:
      if (const std::string& type = request.all_extension_numbers_of_type();
          pool.FindMessageTypeByName(type) != nullptr) {
        response.mutable_all_extension_numbers_response()->set_base_type_name(type);
      } else {
        SetError(grpc::NOT_FOUND, "no such type", response);
      }
      break;
    case ReflectionRequest::MESSAGE_REQUEST_NOT_SET:
      SetError(grpc::INVALID_ARGUMENT, "the request asks for nothing", response);
      break;
  }
  return response;
}

Task<Status> AnswerReflection(Call& call, RawStream& stream) {
  // Like a health watch, it needs no token and may stay open.
  BATON_CO_TRY(call.Admit(Call::Kind::kHealthWatch));
  // Nothing else ends a read that the client leaves waiting.
  const std::stop_callback on_stop(call.stopped(), [&call] { call.context.TryCancel(); });
  Completion step;
  while (true) {
    grpc::ByteBuffer buffer;
    stream.Read(&buffer, step.tag());
    call.SetAwaitingMessage(true);
    const bool got = co_await step.Wait();
    call.SetAwaitingMessage(false);
    if (!got) co_return Status();
    ReflectionRequest request;
    BATON_CO_TRY(RequestMessage(buffer).Parse(request, kKiB));
    const grpc::ByteBuffer reply = wire::ToBuffer(Reflect(request).SerializeAsString());
    stream.Write(reply, step.tag());
    const bool sent = co_await call.AwaitSent(step, reply.Length());
    if (!sent) co_return ClientGone();
  }
}

template <typename Service>
Detached ServeReflection(Service& service, Worker& worker) {
  Call call(worker);
  RawStream stream(&call.context);
  Completion step;
  service.RequestAsyncBidiStreaming(service.MethodIndex("ServerReflectionInfo"), &call.context,
                                    &stream, worker.queue(), worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeReflection(service, worker);

  const ScopedCount served(worker.calls_served);
  const Status status = co_await AnswerReflection(call, stream);
  stream.Finish(FinalStatus(call, status), step.tag());
  co_await step.Wait();
  co_await call.Wait();
}

}  // namespace

void AcceptReflection(Services& services, Worker& worker) {
  google::protobuf::LinkMessageReflection<grpc::reflection::v1alpha::LinkerAnchor>();
  ServeReflection(services.reflection, worker);
  ServeReflection(services.reflection_alpha, worker);
}

}  // namespace baton::server
