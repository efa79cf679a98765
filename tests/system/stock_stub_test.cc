// The server as a client without our library sees it.

#include <fcntl.h>
#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <unistd.h>

#include <csignal>

#include "base/units.h"
#include "baton/v1/baton.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/grpc_status.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

class StockStub : public SystemTest {
 protected:
  // Sends `bytes` as the only message of a call of any shape, and gathers the replies' bytes.
  std::pair<grpc::Status, std::string> CallRaw(const std::string& method,
                                               const std::string& bytes) {
    grpc::CompletionQueue queue;
    const auto succeeded = [&queue] {
      void* tag = nullptr;
      bool ok = false;
      return queue.Next(&tag, &ok) && ok;
    };
    grpc::ClientContext context;
    const auto call = grpc::GenericStub(channel_).PrepareCall(&context, method, &queue);
    call->StartCall(this);
    succeeded();
    const grpc::Slice slice(bytes);
    call->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
    succeeded();
    std::string replies;
    for (grpc::ByteBuffer reply; call->Read(&reply, this), succeeded();) {
      grpc::Slice whole;
      EXPECT_TRUE(reply.DumpToSingleSlice(&whole).ok());
      replies.append(whole.begin(), whole.end());
    }
    grpc::Status status;
    call->Finish(&status, this);
    succeeded();
    return {status, replies};
  }

  // The responses to `requests` on one Transact call, and its status.
  std::pair<std::vector<v1::Response>, grpc::Status> Transact(const Strings& requests) {
    const auto stream = stub_->Transact(NewContext());
    for (const std::string& request : requests) stream->Write(FromText<v1::Request>(request));
    stream->WritesDone();
    std::vector<v1::Response> responses;
    for (v1::Response response; stream->Read(&response);) responses.push_back(response);
    return {responses, stream->Finish()};
  }

  grpc::ClientContext* NewContext() {
    return contexts_.emplace_back(std::make_unique<grpc::ClientContext>()).get();
  }

  static std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
  }

  std::shared_ptr<grpc::Channel> channel_ = Dial(server_.address());
  std::unique_ptr<v1::Baton::Stub> stub_ = v1::Baton::NewStub(channel_);
  std::vector<std::unique_ptr<grpc::ClientContext>> contexts_;
};

TEST_F(StockStub, UnaryCallsReadAndWrite) {
  v1::WriteResponse written;
  ASSERT_TRUE(
      stub_->Put(NewContext(), FromText<v1::PutRequest>("key:'k' value:'4'"), &written).ok());
  v1::AddResponse sum;
  ASSERT_TRUE(stub_->Add(NewContext(), FromText<v1::AddRequest>("key:'k' delta:3"), &sum).ok());
  EXPECT_EQ(sum.value(), 7);
  EXPECT_GT(sum.version(), written.version());
  v1::ApplyResponse applied;
  const auto apply = FromText<v1::ApplyRequest>(
      "conditions {key:'k' value:'7'} operations {put {key:'copy' value:'7'}}");
  ASSERT_TRUE(stub_->Apply(NewContext(), apply, &applied).ok());
  EXPECT_TRUE(applied.succeeded());
  ASSERT_TRUE(stub_->Delete(NewContext(), FromText<v1::DeleteRequest>("key:'k'"), &written).ok());
  v1::GetResponse read;
  ASSERT_TRUE(stub_->Get(NewContext(), FromText<v1::GetRequest>("key:'k'"), &read).ok());
  EXPECT_FALSE(read.has_value());
  ASSERT_TRUE(stub_->Get(NewContext(), FromText<v1::GetRequest>("key:'copy'"), &read).ok());
  EXPECT_EQ(read.value(), "7");
}

TEST_F(StockStub, UnaryCallsWorkOnManyKeys) {
  Given({{"a/1", "one"}, {"a/2", ""}, {"b", "kept"}});
  v1::MGetResponse read;
  ASSERT_TRUE(stub_->MGet(NewContext(), FromText<v1::MGetRequest>("keys:['x','a/2']"), &read).ok());
  EXPECT_TRUE(!read.entries(0).has_value() && read.entries(1).has_value());
  v1::UsageResponse usage;
  ASSERT_TRUE(stub_->Usage(NewContext(), {}, &usage).ok());
  EXPECT_EQ(usage.prefixes(1).bytes(), 9U);
  v1::LookUpIdResponse id;
  ASSERT_TRUE(
      stub_->LookUpId(NewContext(), FromText<v1::LookUpIdRequest>("idempotency_id:'x'"), &id).ok());
  EXPECT_FALSE(id.stored());

  v1::CountResponse tally;
  EXPECT_EQ(stub_->Clear(NewContext(), {}, &tally).error_code(), grpc::INVALID_ARGUMENT);
  ASSERT_TRUE(
      stub_->Clear(NewContext(), FromText<v1::RangeRequest>("range{prefix:'a/'}"), &tally).ok());
  EXPECT_EQ(tally.count(), 2U);
  ASSERT_TRUE(stub_->Count(NewContext(), {}, &tally).ok());
  EXPECT_EQ(tally.count(), 1U);
}

TEST_F(StockStub, FailureCarriesItsCodeInDetailsAndInATrailer) {
  Given({{"k", "first"}});
  grpc::ClientContext context;
  v1::WriteResponse written;
  const grpc::Status status =
      stub_->Put(&context, FromText<v1::PutRequest>("key:'k' if_absent:true"), &written);
  EXPECT_EQ(status.error_code(), grpc::FAILED_PRECONDITION);
  const Status failure = wire::FromGrpc(status).value();
  EXPECT_ERROR(failure, Code::kConditionFailed);
  EXPECT_EQ(failure.details().current.value().value, "first");
  const auto trailer = context.GetServerTrailingMetadata().find("baton-code");
  ASSERT_NE(trailer, context.GetServerTrailingMetadata().end());
  EXPECT_EQ(trailer->second, "CONDITION_FAILED");
}

TEST_F(StockStub, CallThatPassesItsDeadlineLeavesTheLockQueue) {
  client::Transaction holder = Holding("k");
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  v1::WriteResponse written;
  EXPECT_FALSE(stub_->Put(&context, FromText<v1::PutRequest>("key:'k'"), &written).ok());
  AwaitLockWaiters(0);
  ASSERT_OK(holder.Rollback());
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(StockStub, LargeScanComesInPagesFromOneSnapshot) {
  constexpr int kKeys = 50'000;
  for (int first = 0; first < kKeys; first += 5000) {
    client::Transaction load = client_.Begin();
    for (int i = first; i < first + 5000; ++i) load.Put(Numbered("k", i), std::string(kKiB, 'v'));
    ASSERT_OK(load.Commit());
  }
  const auto pages = stub_->Scan(NewContext(), {});
  int next = 0;
  for (v1::ScanResponse page; pages->Read(&page);) {
    if (next == 0) Given({{Numbered("k", kKeys - 1), "changed"}, {"z", "new"}});
    for (const v1::Item& item : page.items()) {
      ASSERT_EQ(item.key(), Numbered("k", next++));
      ASSERT_EQ(item.value().size(), kKiB);
    }
  }
  EXPECT_TRUE(pages->Finish().ok());
  EXPECT_EQ(next, kKeys);
}

TEST_F(StockStub, TransactAnswersInOrderAndCommits) {
  const auto [responses, status] =
      Transact({"id:1 put {key:'k' value:'v'}", "id:2 get {key:'k'}", "id:3 commit {}"});
  EXPECT_TRUE(status.ok()) << status.error_message();
  ASSERT_EQ(responses.size(), 3);
  EXPECT_EQ(responses[1].id(), 2);
  EXPECT_EQ(responses[1].get().value(), "v");
  EXPECT_EQ(Must(client_.Get("k")), (Entry{"v", responses[2].write().version()}));
}

TEST_F(StockStub, TransactThatFailsOrEndsEarlyWritesNothing) {
  EXPECT_EQ(Transact({"put {key:'k'}"}).second.error_code(), grpc::ABORTED);
  EXPECT_EQ(Transact({"put {key:'k'}", "put {}", "commit {}"}).second.error_code(), grpc::ABORTED);
  EXPECT_TRUE(Transact({"put {key:'k'}", "rollback {}"}).second.ok());
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(StockStub, WritesRunInOrderAndMayCarryTheCommit) {
  const auto [responses, status] = Transact(
      {"writes {operations {put {key:'n' value:'1'}} operations {add {key:'n' delta:2}}}",
       "get {key:'n'}", "writes {}", "commit_writes {operations {add {key:'n' delta:4}}}"});
  EXPECT_TRUE(status.ok()) << status.error_message();
  ASSERT_EQ(responses.size(), 4);
  EXPECT_EQ(responses[1].get().value(), "3");
  EXPECT_EQ(Must(client_.Get("n")), (Entry{"7", responses[3].write().version()}));
}

TEST_F(StockStub, CommitWithABadWriteWritesNothingAndFreesItsLocks) {
  Given({{"taken", "v"}});
  std::string too_many;
  for (int i = 0; i < 1024; ++i) too_many += "operations {delete {key:'d'}}";
  const std::vector<std::pair<std::string, v1::ErrorCode>> cases = {
      {"operations {}", v1::ERROR_CODE_INVALID_ARGUMENT},
      {"operations {get {key:'k'}}", v1::ERROR_CODE_INVALID_ARGUMENT},
      {"operations {put {key:'k' idempotency_id:'id'}}", v1::ERROR_CODE_INVALID_ARGUMENT},
      {"operations {put {key:'taken' if_absent:true}}", v1::ERROR_CODE_CONDITION_FAILED},
      {too_many, v1::ERROR_CODE_TOO_LARGE}};
  for (const auto& [bad, code] : cases) {
    const auto [responses, status] = Transact(
        {"begin {lock_keys:'k'}", "commit_writes {operations {put {key:'k'}}" + bad + "}"});
    ASSERT_EQ(responses.size(), 2);
    EXPECT_EQ(responses[1].error().code(), code) << responses[1].DebugString();
    EXPECT_FALSE(status.ok());
    EXPECT_EQ(Shown(client_.Begin().Get("k", Locking::kWait)), kAbsent);
  }
}

TEST_F(StockStub, BadRequestsOnExchangeFailAlone) {
  const auto stream = stub_->Exchange(NewContext());
  stream->Write(FromText<v1::RequestBatch>(R"(
    requests {id:1 transaction:99 put {key:'k'}}
    requests {id:2 transaction:99 commit {}}
    requests {id:3}
    requests {id:4 commit {}}
    requests {id:5 get {key:'k' locking:LOCKING_WAIT}}
    requests {id:6 transaction:1 begin {isolation:77}}
    requests {id:7 ping {}}
    requests {id:8 writes {operations {put {key:'k'}}}}
    requests {id:9 commit_writes {operations {put {key:'k'}}}})"));
  v1::ResponseBatch all;
  for (v1::ResponseBatch batch; all.responses_size() < 9 && stream->Read(&batch);) {
    all.MergeFrom(batch);
  }
  ASSERT_EQ(all.responses_size(), 9);
  for (const v1::Response& response : all.responses()) {
    EXPECT_EQ(response.error().code(),
              response.id() == 7 ? v1::ERROR_CODE_UNSPECIFIED : v1::ERROR_CODE_INVALID_ARGUMENT)
        << response.DebugString();
  }
  stream->WritesDone();
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(StockStub, MalformedBytesAreAnInvalidArgumentOnEveryMethod) {
  for (const std::string method :
       {"Baton/Get", "Baton/Put", "Baton/Delete", "Baton/Add", "Baton/Apply", "Baton/Scan",
        "Baton/Transact", "Baton/Exchange", "Admin/Status", "Admin/Locks", "Admin/Transactions",
        "Admin/Waits", "Admin/Cancel"}) {
    const grpc::Status status = CallRaw("/baton.v1." + method, "\x0a\xff\xff\xff").first;
    EXPECT_EQ(status.error_code(), grpc::INVALID_ARGUMENT) << method << status.error_message();
  }
  EXPECT_EQ(CallRaw("/baton.v1.Baton/Nothing", "").first.error_code(), grpc::UNIMPLEMENTED);
  EXPECT_EQ(CallRaw("/baton.v1.Baton/Put", std::string(9 * kMiB, 'x')).first.error_code(),
            grpc::RESOURCE_EXHAUSTED);
  EXPECT_OK(client_.Ping());
}

TEST_F(StockStub, HealthIsServing) {
  namespace health = grpc::health::v1;
  health::HealthCheckResponse response;
  ASSERT_TRUE(health::Health::NewStub(channel_)->Check(NewContext(), {}, &response).ok());
  EXPECT_EQ(response.status(), health::HealthCheckResponse::SERVING);
}

TEST_F(StockStub, WhileRecoveringHealthSaysNotServingAndRequestsAreRefused) {
  namespace health = grpc::health::v1;
  Given({{"k", "v"}});
  server_.Stop();
  // Whoever opens a leased file waits until the lease is given up.
  std::signal(SIGIO, SIG_IGN);
  const int format = open((server_.data_dir() / "FORMAT").c_str(), O_RDONLY | O_CLOEXEC);
  ASSERT_EQ(fcntl(format, F_SETLEASE, F_WRLCK), 0);
  Process server({ProgramPath("baton-server"), "--data-dir", server_.data_dir(), "--listen",
                  server_.address()});
  grpc::ClientContext* const context = NewContext();
  context->set_wait_for_ready(true);
  const auto watch = health::Health::NewStub(channel_)->Watch(context, {});
  health::HealthCheckResponse response;
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), health::HealthCheckResponse::NOT_SERVING);

  client::Client early({.address = server_.address()});
  EXPECT_ERROR(early.Put("k", "early"), Code::kUnavailable, "not serving yet");
  EXPECT_ERROR(early.Begin().Get("k"), Code::kUnavailable, "not serving yet");
  EXPECT_ERROR(early.admin().GetStatus(), Code::kUnavailable, "not serving yet");
  for (const std::string method : {"Get", "Scan", "Watch", "Transact"}) {
    EXPECT_EQ(CallRaw("/baton.v1.Baton/" + method, "").first.error_code(), grpc::UNAVAILABLE)
        << method;
  }

  close(format);
  ASSERT_TRUE(watch->Read(&response));
  EXPECT_EQ(response.status(), health::HealthCheckResponse::SERVING);
  EXPECT_EQ(Shown(early.Get("k")), "v");
}

TEST_F(StockStub, ReflectionListsAndDescribesTheServices) {
  for (const std::string version : {"v1", "v1alpha"}) {
    const std::string service = "grpc.reflection." + version + ".ServerReflection";
    // Requests of one string field: 7 is `list_services`, 4 `file_containing_symbol`, and 3
    // `file_by_filename`.
    const auto answers = [&](int field, const std::string& text, const std::string& part) {
      const std::string head{static_cast<char>(field << 3 | 2), static_cast<char>(text.size())};
      const auto [status, reply] = CallRaw("/" + service + "/ServerReflectionInfo", head + text);
      return status.ok() && reply.find(part) != std::string::npos;
    };
    SCOPED_TRACE(version);
    EXPECT_TRUE(answers(7, "*", "baton.v1.Baton"));
    EXPECT_TRUE(answers(7, "*", "baton.v1.Admin"));
    EXPECT_TRUE(answers(7, "*", service));
    EXPECT_TRUE(answers(4, "baton.v1.Baton", "RequestBatch"));
    EXPECT_TRUE(answers(4, "baton.v1.Admin.Cancel", "CancelRequest"));
    EXPECT_TRUE(answers(4, "grpc.health.v1.Health", "HealthCheckRequest"));
    EXPECT_TRUE(answers(4, service, "file_descriptor_proto"));  // For one, from an import.
    EXPECT_TRUE(answers(3, "baton/v1/admin.proto", "LockWaiter"));
    EXPECT_TRUE(answers(4, "baton.v1.Nothing", "no such file or symbol"));
  }
}

}  // namespace
}  // namespace baton
