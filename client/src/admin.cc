#include "baton/admin.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "baton/v1/admin.pb.h"
#include "client/src/admin_call.h"
#include "client/src/blocking.h"
#include "client/src/patient_download.h"
#include "client/src/pool.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using Effect = AdminMethod::Effect;
using Subject = AdminMethod::Subject;

ServerStatus FromWire(const v1::StatusResponse& response) {
  ServerStatus status{.version = response.server_version()};
  for (const v1::Figure& figure : response.figures()) {
    status.figures.push_back({figure.name(), figure.value()});
  }
  return status;
}

LockListing FromWire(const v1::LocksResponse& response) {
  LockListing listing;
  for (const v1::Lock& lock : response.locks()) {
    listing.locks.push_back({lock.key(), lock.is_idempotency_id(), lock.holder(),
                             milliseconds(lock.holder_age_ms()), lock.queue_length()});
    for (const v1::LockWaiter& waiter : lock.waiters()) {
      listing.locks.back().waiters.push_back(
          {waiter.transaction(), milliseconds(waiter.waited_ms())});
    }
  }
  for (const v1::HotKey& hot : response.hottest()) {
    listing.hottest.push_back({hot.key(), hot.waits(), microseconds(hot.waited_us())});
  }
  return listing;
}

TransactionListing FromWire(const v1::TransactionsResponse& response) {
  TransactionListing listing{.total = response.total()};
  for (const v1::OpenTransaction& open : response.transactions()) {
    listing.transactions.push_back({open.id(), open.peer(), open.client(), open.mode(),
                                    open.state(), milliseconds(open.age_ms()),
                                    milliseconds(open.idle_ms()), open.locks(), open.principal()});
  }
  return listing;
}

std::vector<WaitTotals> FromWire(const v1::WaitsResponse& response) {
  std::vector<WaitTotals> totals;
  for (const v1::Wait& wait : response.waits()) {
    totals.push_back({wait.kind(), wait.calls(), wait.waits(), microseconds(wait.waited_us())});
  }
  return totals;
}

Status FromWire(const v1::CancelResponse& /*response*/) { return {}; }

Position FromWire(const v1::CompactResponse& response) { return response.floor(); }

ClusterListing FromWire(const v1::ClusterResponse& response) {
  ClusterListing listing{response.leader(), response.term()};
  for (const v1::Member& member : response.members()) {
    listing.members.push_back(
        {member.name(), member.address(), member.role(), member.position(), member.answering()});
  }
  return listing;
}

template <typename Response, typename Request, typename Done>
void Call(Pool& pool, const AdminMethod& method, const Request& request, Done done,
          const CallOptions& call) {
  CallAdmin(pool, method, request.SerializeAsString(), call,
            [done = std::move(done)](const Result<std::string_view>& bytes) {
              if (!bytes.ok()) return done(bytes.status());
              Response response;
              if (!wire::Parse(*bytes, response).ok()) {
                return done(Status(Code::kUnavailable, "the server's answer is garbled"));
              }
              done(FromWire(response));
            });
}

template <typename Request>
void ChangeCluster(Pool& pool, const char* method, const Request& request,
                   Callback<ClusterListing> done, const CallOptions& call) {
  Call<v1::ClusterResponse>(pool, {method, Subject::kCluster, Effect::kChanges}, request,
                            std::move(done), call);
}

}  // namespace

std::optional<std::uint64_t> ServerStatus::Find(std::string_view name) const {
  const auto figure = std::ranges::find(figures, name, &Figure::name);
  if (figure == figures.end()) return std::nullopt;
  return figure->value;
}

void Admin::GetStatusAsync(Callback<ServerStatus> done, const CallOptions& call) {
  Call<v1::StatusResponse>(*pool_, {"Status"}, v1::StatusRequest(), std::move(done), call);
}

void Admin::LocksAsync(Callback<LockListing> done, const CallOptions& call) {
  Call<v1::LocksResponse>(*pool_, {"Locks"}, v1::LocksRequest(), std::move(done), call);
}

void Admin::TransactionsAsync(Callback<TransactionListing> done, const CallOptions& call) {
  Call<v1::TransactionsResponse>(*pool_, {"Transactions"}, v1::TransactionsRequest(),
                                 std::move(done), call);
}

void Admin::WaitsAsync(Callback<std::vector<WaitTotals>> done, const CallOptions& call) {
  Call<v1::WaitsResponse>(*pool_, {"Waits"}, v1::WaitsRequest(), std::move(done), call);
}

void Admin::CancelAsync(std::uint64_t transaction, StatusCallback done, const CallOptions& call) {
  v1::CancelRequest request;
  request.set_transaction(transaction);
  Call<v1::CancelResponse>(*pool_, {"Cancel", Subject::kNode, Effect::kRepeatable}, request,
                           std::move(done), call);
}

void Admin::CompactAsync(Position version, Callback<Position> done, const CallOptions& call) {
  v1::CompactRequest request;
  request.set_version(version);
  Call<v1::CompactResponse>(*pool_, {"Compact", Subject::kCluster, Effect::kRepeatable}, request,
                            std::move(done), call);
}

void Admin::ClusterAsync(Callback<ClusterListing> done, const CallOptions& call) {
  Call<v1::ClusterResponse>(*pool_, {"Cluster", Subject::kCluster}, v1::ClusterRequest(),
                            std::move(done), call);
}

void Admin::AddMemberAsync(const std::string& name, const std::string& address,
                           Callback<ClusterListing> done, const CallOptions& call) {
  v1::AddMemberRequest request;
  request.set_name(name);
  request.set_address(address);
  ChangeCluster(*pool_, "AddMember", request, std::move(done), call);
}

void Admin::RemoveMemberAsync(const std::string& name, Callback<ClusterListing> done,
                              const CallOptions& call) {
  v1::RemoveMemberRequest request;
  request.set_name(name);
  ChangeCluster(*pool_, "RemoveMember", request, std::move(done), call);
}

void Admin::TransferLeadershipAsync(const std::string& name, Callback<ClusterListing> done,
                                    const CallOptions& call) {
  v1::TransferLeadershipRequest request;
  request.set_name(name);
  ChangeCluster(*pool_, "TransferLeadership", request, std::move(done), call);
}

Result<ServerStatus> Admin::GetStatus(const CallOptions& call) {
  return Await<Result<ServerStatus>>([&](auto done) { GetStatusAsync(done, call); });
}

Result<LockListing> Admin::Locks(const CallOptions& call) {
  return Await<Result<LockListing>>([&](auto done) { LocksAsync(done, call); });
}

Result<TransactionListing> Admin::Transactions(const CallOptions& call) {
  return Await<Result<TransactionListing>>([&](auto done) { TransactionsAsync(done, call); });
}

Result<std::vector<WaitTotals>> Admin::Waits(const CallOptions& call) {
  return Await<Result<std::vector<WaitTotals>>>([&](auto done) { WaitsAsync(done, call); });
}

Status Admin::Cancel(std::uint64_t transaction, const CallOptions& call) {
  return Await<Status>([&](auto done) { CancelAsync(transaction, done, call); });
}

Result<Position> Admin::Compact(Position version, const CallOptions& call) {
  return Await<Result<Position>>([&](auto done) { CompactAsync(version, done, call); });
}

Result<ClusterListing> Admin::Cluster(const CallOptions& call) {
  return Await<Result<ClusterListing>>([&](auto done) { ClusterAsync(done, call); });
}

Result<ClusterListing> Admin::AddMember(const std::string& name, const std::string& address,
                                        const CallOptions& call) {
  return Await<Result<ClusterListing>>(
      [&](auto done) { AddMemberAsync(name, address, done, call); });
}

Result<ClusterListing> Admin::RemoveMember(const std::string& name, const CallOptions& call) {
  return Await<Result<ClusterListing>>([&](auto done) { RemoveMemberAsync(name, done, call); });
}

Result<ClusterListing> Admin::TransferLeadership(const std::string& name, const CallOptions& call) {
  return Await<Result<ClusterListing>>(
      [&](auto done) { TransferLeadershipAsync(name, done, call); });
}

Result<BackupProgress> Admin::Backup(const BackupSink& sink, const CallOptions& call) {
  Connection& connection = pool_->Pick();
  const auto download = PrepareDownload(connection, "/baton.v1.Admin/Backup",
                                        v1::BackupRequest().SerializeAsString(), call.stop);
  BackupProgress progress;
  v1::BackupChunk chunk;
  while (true) {
    const auto read = Await<Result<bool>>([&](auto done) {
      download->Read(Download::Into(chunk), connection.TimeoutOf(call), done);
    });
    BATON_TRY(read);
    if (!*read) return progress;
    progress = {chunk.version(), progress.bytes + chunk.data().size(), chunk.keys(),
                chunk.keys_total()};
    BATON_TRY(sink(chunk.data(), progress));
  }
}

}  // namespace baton::client
