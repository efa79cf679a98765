#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "client/call.h"

namespace baton::client {

class Connection;

// A call that the server answers with a stream of messages. It reads one only when asked, so a slow
// consumer fills HTTP/2's window for this call, which then holds back the server and no one else.
//
// Threads:  any, with one Read at a time.
// Lifetime: a Read in flight keeps it alive. Dropping it ends the call.
class Download {
 public:
  // Sends nothing until the first Read.
  static std::shared_ptr<Download> Prepare(Connection& connection, std::string method,
                                           const google::protobuf::MessageLite& request,
                                           const std::stop_token& stop);
  virtual ~Download() = default;

  // Gives true once `message` holds the next one, and false at the stream's proper end. A failure
  // of the transport or a timeout is UNAVAILABLE, and a stop ABORTED. Only true allows another
  // Read.
  virtual void Read(google::protobuf::MessageLite& message, std::chrono::milliseconds timeout,
                    Callback<bool> done) = 0;
};

}  // namespace baton::client
