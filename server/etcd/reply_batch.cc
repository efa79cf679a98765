#include "server/etcd/reply_batch.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace baton::server::etcd {
namespace {

// If the connection has just ended, this fails, or corks a newcomer for a moment.
void SetCork(int socket, int on) {
  if (socket >= 0) setsockopt(socket, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

}  // namespace

void ReplyBatch::Add(Reply reply) {
  waiting_.push_back(reply);
  if (waiting_.size() == 1) WriteAllSoon();
}

Detached ReplyBatch::WriteAllSoon() {
  co_await worker_.Yield();
  writing_.swap(waiting_);
  std::ranges::stable_sort(writing_, {}, &Reply::connection);
  for (auto first = writing_.begin(); first != writing_.end();) {
    const auto last = std::ranges::upper_bound(writing_, first->connection, {}, &Reply::connection);
    const ConnectionLimiter& connections = worker_.server_state().connections;
    const int socket = last - first > 1 ? connections.DescriptorOf(first->connection->peer()) : -1;
    SetCork(socket, 1);
    for (; first != last; ++first) first->writer.resume();
    SetCork(socket, 0);
  }
  writing_.clear();
}

}  // namespace baton::server::etcd
