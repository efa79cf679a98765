#include "client/src/admin_call.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/not_leader.h"
#include "client/src/backoff.h"
#include "client/src/pool.h"
#include "client/src/timer.h"

namespace baton::client {
namespace {

// About one election. Those who look into a cluster without a leader should not wait for long.
constexpr std::chrono::milliseconds kLeaderWaitMax{1500};

// Its steps follow one another, so it needs no lock.
class AdminCall : public std::enable_shared_from_this<AdminCall> {
 public:
  AdminCall(Pool& pool, const AdminMethod& method, std::string request, const CallOptions& call,
            Callback<std::string_view> done)
      : pool_(pool),
        connection_(pool.Pick()),
        method_(method),
        request_(std::move(request)),
        done_(std::move(done)),
        stop_(call.stop),
        deadline_(DeadlineAfter(connection_.TimeoutOf(call))),
        give_up_at_(std::min(deadline_, DeadlineAfter(kSearchTimeMax))) {}

  void Start() {
    if (!pool_.router().in_cluster()) return Send(connection_);
    if (is_for_given_node()) return Send(pool_.first_address());
    if (!reads()) return Reach(connection_, deadline_);
    Reach(connection_, std::min(deadline_, DeadlineAfter(kLeaderWaitMax)));
  }

 private:
  bool reads() const { return method_.effect == AdminMethod::Effect::kReads; }
  bool is_for_given_node() const {
    return method_.subject == AdminMethod::Subject::kNode && !pool_.router().has_list();
  }

  // A ping makes the connection find its node.
  void Reach(Connection& connection, Deadline deadline) {
    StatusCallback on_answer = [this, self = shared_from_this(),
                                &connection](const Status& reached) {
      // A node that refuses the stream for other reasons may yet take the call.
      if (reached.code() != Code::kUnavailable) return Send(connection);
      if (!reads() || &connection == &pool_.any_node()) return done_(reached);
      Reach(pool_.any_node(), deadline_);
    };
    connection.Send({v1::Request::kPing}, std::move(on_answer),
                    {.timeout = TimeLeft(deadline), .stop = stop_});
  }

  // It does not wait for the Exchange stream, which a server with too many connections refuses.
  void Send(Connection& connection) {
    const std::shared_ptr<Channel> channel = connection.AnyChannel();
    if (!channel) {
      return connection.loop().Post([self = shared_from_this()] {
        self->done_(Status(Code::kUnavailable, "the client is shutting down"));
      });
    }
    const bool changes = method_.effect == AdminMethod::Effect::kChanges;
    channel->Call(std::string("/baton.v1.Admin/") + method_.name, request_,
                  changes ? Code::kOutcomeUnknown : Code::kUnavailable, TimeLeft(deadline_),
                  [self = shared_from_this()](const Result<std::string_view>& response) {
                    if (!self->MayTryAgain(response.status())) return self->done_(response);
                    RunAt(self->connection_.loop(),
                          DeadlineAfter(std::min(self->backoff_.Next(), kReconnectPause)),
                          self->connection_.closing(), [self] { self->Start(); });
                  });
  }

  bool MayTryAgain(const Status& failure) const {
    if (failure.code() != Code::kUnavailable || pool_.closing() || stop_.stop_requested()) {
      return false;
    }
    // Any other call may have run, and a transaction's id means another after a restart.
    if (reads() && pool_.router().MayTryAgain(failure, deadline_)) return true;
    return !is_for_given_node() && Deadline::clock::now() < give_up_at_ &&
           (IsNotLeader(failure) || (reads() && pool_.router().in_cluster()));
  }

  Pool& pool_;
  Connection& connection_;  // To the leader.
  const AdminMethod method_;
  const std::string request_;
  const Callback<std::string_view> done_;
  const std::stop_token stop_;
  const Deadline deadline_;
  const Deadline give_up_at_;
  Backoff backoff_;
};

}  // namespace

void CallAdmin(Pool& pool, const AdminMethod& method, std::string request, const CallOptions& call,
               Callback<std::string_view> done) {
  std::make_shared<AdminCall>(pool, method, std::move(request), call, std::move(done))->Start();
}

}  // namespace baton::client
