#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "baton/client.h"
#include "client/src/endpoint.h"
#include "client/src/loop.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace baton::client {

// One socket to the server: its Exchange stream, and unary calls beside it. A channel is never
// reopened, which keeps gRPC's back-off out of the way. It keeps the token that it opened with,
// since the server ends the stream when that is withdrawn.
//
// Threads:  any method, from any thread. The listener and callbacks run on the loop's.
// Lifetime: lasts until OnClosed, and until any write has had its OnWritable. Calls and downloads
//           do not need it once started. The endpoint outlives them all.
class Channel {
 public:
  class Listener {
   public:
    enum class Next : std::uint8_t {
      kWriteFirst,
      kRead,   // So many other responses are due that it may be worth reading on before writing.
      kBreak,  // The batch is garbled.
    };

    // The stream has opened, or a write has finished. If not `ok` it is broken, and will close.
    virtual void OnWritable(bool ok) = 0;
    virtual Next OnResponses(std::string_view batch) = 0;  // A ResponseBatch.
    // If `refused`, it is certain that no unanswered request has run or will.
    virtual void OnClosed(Status cause, bool refused) = 0;

   protected:
    ~Listener() = default;
  };

  // If the credentials cannot be used, the channel fails all that it is given with the reason. A
  // stop on `closing` breaks the stream and all unary calls.
  static std::shared_ptr<Channel> Open(const Target& target, Loop& loop, Listener& listener,
                                       const std::stop_token& closing);
  virtual ~Channel() = default;

  virtual const Endpoint& endpoint() const = 0;

  // Sends a RequestBatch. At most once after each OnWritable.
  virtual void Write(std::string batch) = 0;

  // A unary call. Done with `request` on return, and the response lasts as long as `done` runs. A
  // failure that is the transport's and not the server's gets the code `if_lost`.
  virtual void Call(const std::string& method, std::string_view request, Code if_lost,
                    std::chrono::milliseconds timeout, Callback<std::string_view> done) = 0;

  // Labels `context` for a download, and gives the second socket, which the first download opens.
  virtual Result<std::shared_ptr<grpc::Channel>> Prepare(grpc::ClientContext& context) = 0;
};

}  // namespace baton::client
