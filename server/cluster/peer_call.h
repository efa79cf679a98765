#pragma once

// The two ends of a call from one member to another. peer.proto says what they exchange.
// Includes gRPC.
//
// Threads: the loop's, except where noted.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server_context.h>

#include <boost/intrusive/list.hpp>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.h"
#include "baton/peer/v1/peer.grpc.pb.h"
#include "server/access/certificates.h"
#include "server/access/cluster_secrets.h"
#include "server/cluster/peer_loop.h"
#include "server/rpc/completion.h"
#include "server/rpc/raw_service.h"

namespace baton::server {

namespace peer = baton::peer::v1;

class PeerCalls;

// What both ends do. A call that makes no progress for as long as its patience is cancelled.
class PeerCall : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  virtual ~PeerCall() = default;

  // Both give false once the call has ended, which it does for a frame that is garbled. At most one
  // of each is under way.
  Task<bool> Read(google::protobuf::MessageLite& message);
  Task<bool> Write(const google::protobuf::MessageLite& message);
  virtual void Cancel() = 0;

  // Only a read counts as progress, since a write goes no further than a buffer.
  void SetPatience(std::chrono::seconds patience);
  bool IsOverdue(Instant now) const { return now > deadline_; }
  // The one that the other end has proved that it knows.
  const std::optional<ClusterSecret>& secret() const { return secret_; }

 protected:
  void SetProven(ClusterSecret secret) { secret_ = std::move(secret); }
  virtual void StartRead(grpc::ByteBuffer& buffer, void* tag) = 0;
  virtual void StartWrite(const grpc::ByteBuffer& buffer, void* tag) = 0;

 private:
  std::chrono::seconds patience_{0};
  Instant deadline_;
  std::optional<ClusterSecret> secret_;
};

// Finish comes last, whatever has happened.
class OutgoingCall final : public PeerCall {
 public:
  OutgoingCall(PeerCalls& calls, std::string address)
      : calls_(calls), address_(std::move(address)) {}

  // Adds the nonce to `hello`. After a failure, Finish says why.
  Task<std::optional<peer::Welcome>> Handshake(peer::Hello hello);
  // Says that nothing more will be written.
  Task<> Close();
  // UNAVAILABLE unless the other end has given a reason.
  Task<Status> Finish();
  void Cancel() override { context_.TryCancel(); }

 private:
  void StartRead(grpc::ByteBuffer& buffer, void* tag) override { stream_->Read(&buffer, tag); }
  void StartWrite(const grpc::ByteBuffer& buffer, void* tag) override {
    stream_->Write(buffer, tag);
  }

  PeerCalls& calls_;
  const std::string address_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Status refusal_;  // Our own.
};

// If Accept succeeds, Finish comes last.
class IncomingCall final : public PeerCall {
 public:
  explicit IncomingCall(PeerCalls& calls) : calls_(calls) {}

  // Gives false if the server shuts down before a call arrives.
  Task<bool> Accept(RawService<peer::Peer>& service);
  // The first half of the handshake. Fails unless the caller knows the secret.
  Task<Result<peer::Hello>> Challenge();
  // The second.
  Task<bool> Welcome(peer::Welcome welcome);
  Task<> Finish(Status status);
  void Cancel() override { context_.TryCancel(); }

  std::string peer() const { return context_.peer(); }
  bool is_proven() const { return secret().has_value(); }

 private:
  void StartRead(grpc::ByteBuffer& buffer, void* tag) override { stream_.Read(&buffer, tag); }
  void StartWrite(const grpc::ByteBuffer& buffer, void* tag) override {
    stream_.Write(buffer, tag);
  }

  PeerCalls& calls_;
  grpc::ServerContext context_;
  RawStream stream_{&context_};
  std::string hello_;
};

// All of a member's calls, and what they need in order to be made.
class PeerCalls {
 public:
  struct Credentials {
    ClusterSecrets secrets;
    std::optional<Certificates> certificates;
  };

  explicit PeerCalls(PeerLoop& thread) : loop(thread) {}

  // Any thread. A new channel has a connection of its own, and none of gRPC's back-off behind it.
  void SetCredentials(Credentials credentials);
  std::shared_ptr<const Credentials> credentials() const;
  std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) const;
  std::shared_ptr<grpc::Channel> SharedChannel(const std::string& address);

  void Add(PeerCall& call);
  void CancelOverdue();  // And those whose secret has been withdrawn.
  // Those that come later too.
  void CancelAll();
  bool is_closed() const { return is_closed_; }

  PeerLoop& loop;

 private:
  boost::intrusive::list<PeerCall, boost::intrusive::constant_time_size<false>> calls_;
  bool is_closed_ = false;

  mutable std::mutex mutex_;  // A leaf, for the rest.
  std::shared_ptr<const Credentials> credentials_;
  std::string shared_address_;  // Only the leader's is ever asked for.
  std::shared_ptr<grpc::Channel> shared_channel_;
};

}  // namespace baton::server
