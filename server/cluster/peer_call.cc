#include "server/cluster/peer_call.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "proto/buffers.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"
#include "proto/grpc_status.h"
#include "server/rpc/request_message.h"

namespace baton::server {
namespace {

using Role = ClusterSecret::Role;

constexpr std::chrono::seconds kHandshakePatience{3};
// A stranger's bytes must not keep the thread from its heartbeats.
constexpr std::size_t kHandshakeBytesMax = 16 * kKiB;

// Anybody can start a handshake. Beyond this the oldest makes way, so a crowd shuts no member out.
constexpr std::size_t kUnprovenCallsMax = 64;

Status WrongSecret(std::string_view who) {
  return Error(Code::kUnauthenticated,
               "{} has not proved that it is a member: the two differ in their --cluster-secret",
               who);
}

peer::Proven Prove(const ClusterSecret& secret, Role role, std::string_view question,
                   const google::protobuf::MessageLite& answer) {
  peer::Proven proven;
  proven.set_message(answer.SerializeAsString());
  proven.set_proof(secret.Prove(role, question, proven.message()));
  return proven;
}

bool Verify(const ClusterSecret& secret, Role role, std::string_view question,
            const peer::Proven& proven, google::protobuf::MessageLite& answer) {
  return secret.Accepts(proven.proof(), role, question, proven.message()) &&
         answer.ParseFromString(proven.message());
}

}  // namespace

Task<bool> PeerCall::Read(google::protobuf::MessageLite& message) {
  grpc::ByteBuffer buffer;
  Completion read;
  StartRead(buffer, read.tag());
  const bool has_more = co_await read.Wait();
  if (!has_more) co_return false;
  peer::Frame frame;
  const std::size_t bytes_max = secret_ ? wire::kRequestMessageBytesMax : kHandshakeBytesMax;
  if (!RequestMessage(buffer, bytes_max).Parse(frame, bytes_max).ok() ||
      frame.checksum() != Checksum(frame.body()) || !message.ParseFromString(frame.body())) {
    Cancel();
    co_return false;
  }
  SetPatience(patience_);
  co_return true;
}

Task<bool> PeerCall::Write(const google::protobuf::MessageLite& message) {
  peer::Frame frame;
  frame.set_body(message.SerializeAsString());
  frame.set_checksum(Checksum(frame.body()));
  Completion written;
  StartWrite(wire::ToBuffer(frame.SerializeAsString()), written.tag());
  co_return co_await written.Wait();
}

void PeerCall::SetPatience(std::chrono::seconds patience) {
  patience_ = patience;
  deadline_ = Clock::System().CoarseNow() + patience;
}

Task<std::optional<peer::Welcome>> OutgoingCall::Handshake(peer::Hello hello) {
  stream_ = grpc::GenericStub(calls_.NewChannel(address_))
                .PrepareCall(&context_, "/baton.peer.v1.Peer/Talk", calls_.loop.queue());
  Completion started;
  stream_->StartCall(started.tag());
  calls_.Add(*this);
  const bool is_connected = co_await started.Wait();
  if (!is_connected) co_return std::nullopt;
  peer::Challenge challenge;
  const bool is_challenged = co_await Read(challenge);
  if (!is_challenged) co_return std::nullopt;

  const ClusterSecret secret = calls_.credentials()->secrets.all().front();
  hello.set_nonce(ClusterSecrets::NewNonce());
  const peer::Proven ours = Prove(secret, Role::kCaller, challenge.nonce(), hello);
  co_await Write(ours);
  peer::Proven theirs;
  const bool is_welcome = co_await Read(theirs);
  if (!is_welcome) co_return std::nullopt;
  if (peer::Welcome welcome; Verify(secret, Role::kCalled, ours.message(), theirs, welcome)) {
    SetProven(secret);
    co_return welcome;
  }
  refusal_ = WrongSecret("the node there");
  Cancel();
  co_return std::nullopt;
}

Task<> OutgoingCall::Close() {
  Completion closed;
  stream_->WritesDone(closed.tag());
  co_await closed.Wait();
}

Task<Status> OutgoingCall::Finish() {
  grpc::Status status;
  Completion finished;
  stream_->Finish(&status, finished.tag());
  co_await finished.Wait();
  BATON_CO_TRY(refusal_);
  if (std::optional<Status> answer = wire::FromGrpc(status)) co_return *std::move(answer);
  co_return Status(Code::kUnavailable, status.error_code() == grpc::CANCELLED
                                           ? "it has stopped answering"
                                       : status.error_code() == grpc::UNIMPLEMENTED
                                           ? "the server there is in no cluster"
                                           : status.error_message());
}

Task<bool> IncomingCall::Accept(RawService<peer::Peer>& service) {
  Completion arrival;
  service.RequestAsyncBidiStreaming(0, &context_, &stream_, calls_.loop.queue(),
                                    calls_.loop.queue(), arrival.tag());
  const bool has_arrived = co_await arrival.Wait();
  if (has_arrived) calls_.Add(*this);
  co_return has_arrived;
}

Task<Result<peer::Hello>> IncomingCall::Challenge() {
  peer::Challenge challenge;
  challenge.set_nonce(ClusterSecrets::NewNonce());
  co_await Write(challenge);
  peer::Proven theirs;
  const bool has_answered = co_await Read(theirs);
  if (!has_answered) co_return Error(Code::kUnavailable, "the handshake was cut off");
  const auto credentials = calls_.credentials();
  for (const ClusterSecret& secret : credentials->secrets.all()) {
    peer::Hello hello;
    if (!Verify(secret, Role::kCaller, challenge.nonce(), theirs, hello)) continue;
    SetProven(secret);
    hello_ = theirs.message();
    co_return hello;
  }
  co_return WrongSecret("the caller");
}

Task<bool> IncomingCall::Welcome(peer::Welcome welcome) {
  const peer::Proven ours = Prove(*secret(), Role::kCalled, hello_, welcome);
  co_return co_await Write(ours);
}

Task<> IncomingCall::Finish(Status status) {
  SetPatience(kHandshakePatience);
  Completion finished;
  stream_.Finish(wire::ToGrpc(status), finished.tag());
  co_await finished.Wait();
}

void PeerCalls::SetCredentials(Credentials credentials) {
  const std::scoped_lock lock(mutex_);
  credentials_ = std::make_shared<const Credentials>(std::move(credentials));
  shared_channel_.reset();
}

std::shared_ptr<const PeerCalls::Credentials> PeerCalls::credentials() const {
  const std::scoped_lock lock(mutex_);
  return credentials_;
}

std::shared_ptr<grpc::Channel> PeerCalls::NewChannel(const std::string& address) const {
  grpc::ChannelArguments arguments;
  wire::TuneTransport(arguments);
  arguments.SetMaxReceiveMessageSize(-1);  // A forwarded range of etcd's comes in one piece.
  const auto shown = credentials();
  const std::optional<Certificates>& tls = shown->certificates;
  // With its scheme, so that no host's name is taken for another.
  return grpc::CreateCustomChannel(
      "dns:///" + address,
      tls ? grpc::SslCredentials({.pem_root_certs = tls->peer_authorities,
                                  .pem_private_key = tls->key,
                                  .pem_cert_chain = tls->chain})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

std::shared_ptr<grpc::Channel> PeerCalls::SharedChannel(const std::string& address) {
  std::unique_lock lock(mutex_);
  if (shared_channel_ != nullptr && shared_address_ == address &&
      shared_channel_->GetState(false) != GRPC_CHANNEL_TRANSIENT_FAILURE) {
    return shared_channel_;
  }
  lock.unlock();
  std::shared_ptr<grpc::Channel> channel = NewChannel(address);
  lock.lock();
  shared_address_ = address;
  return shared_channel_ = std::move(channel);
}

void PeerCalls::Add(PeerCall& call) {
  call.SetPatience(kHandshakePatience);
  calls_.push_front(call);
  if (is_closed_) call.Cancel();
  std::size_t unproven = 0;
  for (PeerCall& other : calls_) {
    const auto* const incoming = dynamic_cast<IncomingCall*>(&other);
    if (incoming == nullptr || incoming->is_proven()) continue;
    if (++unproven > kUnprovenCallsMax) return other.Cancel();
  }
}

void PeerCalls::CancelOverdue() {
  const Instant now = Clock::System().CoarseNow();
  const auto valid = credentials();
  for (PeerCall& call : calls_) {
    const bool is_withdrawn =
        call.secret() && std::ranges::count(valid->secrets.all(), *call.secret()) == 0;
    if (call.IsOverdue(now) || is_withdrawn) call.Cancel();
  }
}

void PeerCalls::CancelAll() {
  is_closed_ = true;
  for (PeerCall& call : calls_) call.Cancel();
}

}  // namespace baton::server
