// The request path, from the bytes of a RequestBatch through a session and the engine to the bytes
// of the responses. Every request must get exactly one.

#include <grpcpp/completion_queue.h>
#include <grpcpp/server_builder.h>

#include <future>
#include <set>
#include <thread>

#include "server/session/session.h"
#include "server/session/worker.h"
#include "txn/autocommit.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Small limits, so that short inputs reach them.
DatabaseOptions FuzzedOptions() {
  return {.limits = {.key_bytes = 32,
                     .value_bytes = 64,
                     .transaction_bytes = 512,
                     .transaction_keys = 16,
                     .idempotency_id_bytes = 8,
                     .page_bytes = 128,
                     .one_shot_reply_bytes = 512,
                     .read_set_entries = 4,
                     .idempotency_ttl = std::chrono::milliseconds(50)},
          .log = {.durability = wal::Durability::kNone}};
}

class FuzzedServer {
 public:
  FuzzedServer() {
    worker_.Attach(*database_);
    worker_.Open();
  }

  void Run(std::string_view batch) {
    std::promise<void> done;
    const std::future<void> ended = done.get_future();
    Exchange(batch, std::move(done));
    ended.wait();
    // LeakSanitizer cannot follow a record's packed pointer to its overwrites, so leave it none.
    database_->maintenance().Sweep();
  }

 private:
  Detached Exchange(std::string_view batch, std::promise<void> done) {
    co_await worker_.Enter();
    {
      CallContext call(worker_);
      BATON_CHECK(call.Admit(CallContext::Kind::kData, CallContext::Origin()).ok());
      Session session(call, Outbox::Framing::kBatches);
      std::multiset<std::uint64_t> unanswered;
      wire::FieldReader fields(batch);
      for (wire::Field field; fields.Next(field);) {
        DecodedRequest request;
        if (!session.HasRoom() || !request.Decode(field.bytes).ok()) break;
        unanswered.insert(request.id);
        session.Submit(std::move(request), Clock::System().Now());
      }
      // Whatever has not ended after a few turns is waiting for a lock or for work.
      for (int turns = 0; turns < 8 && !session.idle(); ++turns) co_await worker_.Yield();
      call.Stop(Status(Code::kAborted, "the client has gone"));
      session.Abort();
      while (!session.idle()) co_await session.changed().Wait();
      while (session.has_message()) CrossOff(session.TakeMessage(), unanswered);
      BATON_CHECK(unanswered.empty());
    }
    for (int resource = 0; resource < static_cast<int>(Resource::kCount); ++resource) {
      BATON_CHECK(worker_.quota_pool().total(static_cast<Resource>(resource)) == 0);
    }
    BATON_CHECK(database_->lock_queues().ListContended(1).empty());
    co_await Empty();
    done.set_value();
  }

  static void CrossOff(const std::string& message, std::multiset<std::uint64_t>& unanswered) {
    v1::ResponseBatch responses;
    BATON_CHECK(responses.ParseFromString(message));
    for (const v1::Response& response : responses.responses()) {
      BATON_CHECK(response.result_case() != v1::Response::RESULT_NOT_SET);
      BATON_CHECK(!unanswered.extract(response.id()).empty());
    }
  }

  // This would time out on a lock that was left behind.
  Task<> Empty() {
    const ScanOptions all;
    const Caller caller{&worker_};
    for (bool more = true; more;) {
      const Result<Page> page = co_await ScanOnce(*database_, all, worker_);
      OneShot deletes;
      for (const Item& item : page->items) {
        deletes.operations.push_back(Operation::Delete(item.key));
      }
      const Result<OneShotResult> deleted =
          co_await database_->one_shots().Apply(std::move(deletes), caller);
      BATON_CHECK(deleted.ok());
      more = page->more;
    }
  }

  const std::unique_ptr<Database> database_ = *Database::Open(FuzzedOptions());
  grpc::ServerBuilder builder_;
  ServerState server_state_;
  Worker worker_{builder_.AddCompletionQueue(), server_state_};
};

}  // namespace
}  // namespace baton::server

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static auto* const server = new baton::server::FuzzedServer;
  server->Run({reinterpret_cast<const char*>(data), size});
  return 0;
}
