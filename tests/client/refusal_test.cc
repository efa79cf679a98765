// A server that ends an Exchange stream at a chosen moment, with or without a reason of Baton's,
// and one whose answers make no sense.

#include "baton/v1/baton.grpc.pb.h"
#include "proto/grpc_status.h"
#include "tests/client/mock_server.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

// Reads `kWrites` puts, answers all but the last, and ends the stream.
class EndingService final : public v1::Baton::Service {
 public:
  static constexpr int kWrites = 200;

  explicit EndingService(grpc::Status ending) : ending_(std::move(ending)) {}

  grpc::Status Exchange(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::ResponseBatch, v1::RequestBatch>* stream) override {
    std::vector<std::uint64_t> ids;
    for (v1::RequestBatch batch; ids.size() < kWrites && stream->Read(&batch);) {
      for (const v1::Request& request : batch.requests()) ids.push_back(request.id());
    }
    for (std::size_t i = 0; i + 1 < ids.size(); ++i) {
      v1::ResponseBatch batch;
      batch.add_responses()->set_id(ids[i]);
      batch.mutable_responses(0)->mutable_write()->set_version(1);
      stream->Write(batch);
    }
    return ending_;
  }

 private:
  const grpc::Status ending_;
};

Status FateOfUnansweredWrite(grpc::Status ending) {
  EndingService service(std::move(ending));
  const MockServer server(service);
  Client client({.address = server.address(), .connections = 1});
  std::vector<LaterCommit> writes(EndingService::kWrites);
  for (LaterCommit& write : writes) client.PutAsync("k", "v", write.callback());
  for (std::size_t i = 0; i + 1 < writes.size(); ++i) EXPECT_OK(writes[i].Get());
  return writes.back().Get().status();
}

TEST(EndedStream, UnansweredWriteFailsWithTheServersReason) {
  for (const Code code : {Code::kUnauthenticated, Code::kOverloaded, Code::kUnavailable}) {
    EXPECT_ERROR(FateOfUnansweredWrite(wire::ToGrpc({code, "not now"})), code, "not now");
  }
}

TEST(EndedStream, WithoutAReasonTheWriteIsInDoubt) {
  EXPECT_ERROR(FateOfUnansweredWrite({grpc::UNAUTHENTICATED, "a proxy says no"}),
               Code::kOutcomeUnknown, "a proxy says no");
}

TEST(EndedStream, ReasonUnderAnotherStatusIsNotTrusted) {
  const std::string details = wire::ToGrpc({Code::kUnavailable, "not now"}).error_details();
  EXPECT_ERROR(FateOfUnansweredWrite({grpc::UNAVAILABLE, "Socket closed", details}),
               Code::kOutcomeUnknown, "Socket closed");
}

// Answers with broken bytes in place of a `get`, or of the whole response.
class GarblingService final : public v1::Baton::Service {
 public:
  explicit GarblingService(bool whole) : whole_(whole) {}

  grpc::Status Exchange(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::ResponseBatch, v1::RequestBatch>* stream) override {
    for (v1::RequestBatch requests; stream->Read(&requests);) {
      v1::ResponseBatch batch;
      google::protobuf::Message* outer = &batch;
      if (!whole_) {
        outer = batch.add_responses();
        batch.mutable_responses(0)->set_id(requests.requests(0).id());
      }
      const int field =
          whole_ ? int{v1::ResponseBatch::kResponsesFieldNumber} : int{v1::Response::kGet};
      outer->GetReflection()->MutableUnknownFields(outer)->AddLengthDelimited(field, "\x0a\x05x");
      stream->Write(batch);
    }
    return grpc::Status::OK;
  }

 private:
  const bool whole_;
};

TEST(GarbledAnswer, IsAFailureAndNeverAnAbsentKey) {
  for (const bool whole : {true, false}) {
    GarblingService service(whole);
    const MockServer server(service);
    Client client({.address = server.address(), .connections = 1});
    EXPECT_ERROR(client.Get("k"), whole ? Code::kUnavailable : Code::kOutcomeUnknown,
                 whole ? "garbled" : "does not fit");
    EXPECT_ERROR(client.Put("k", "v"), Code::kOutcomeUnknown);
  }
}

}  // namespace
}  // namespace baton::client
