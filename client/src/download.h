#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "baton/call.h"

namespace baton::client {

class Connection;

// A call that the server answers with a stream of messages. It reads one only when asked, so a slow
// consumer fills HTTP/2's window for this call, which then holds back the server and no one else.
//
// Threads:  any, with one Read at a time.
// Lifetime: a Read in flight keeps it alive. Dropping it ends the call.
class Download {
 public:
  // Takes one message in, and returns false if it is broken.
  using Parser = std::function<bool(std::string_view)>;
  static Parser Into(google::protobuf::MessageLite& message);

  // Sends nothing until the first Read.
  static std::shared_ptr<Download> Prepare(Connection& connection, std::string method,
                                           std::string_view request, const std::stop_token& stop);
  virtual ~Download() = default;

  // Gives true once `parse` has had the next message, and false at the stream's proper end. Only
  // true allows another Read. A failure of the transport or a timeout is UNAVAILABLE, and a stop
  // ABORTED.
  virtual void Read(Parser parse, std::chrono::milliseconds timeout, Callback<bool> done) = 0;
};

}  // namespace baton::client
