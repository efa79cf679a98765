// A job queue with delays, retries that back off, and a list of dead letters. A worker holds its
// job by a lock, which the server frees if the worker dies, so there are no leases to renew.
//
// Usage: job_queue [ADDRESS]

#include <string>
#include <thread>
#include <vector>

#include "example.h"

namespace {

using namespace baton;
using namespace std::chrono_literals;

constexpr int kTriesMax = 3;
const std::string kRoot = "example/jobs/";
const std::string kQueue = kRoot + "queue/";
const std::string kDone = kRoot + "done/";
const std::string kDead = kRoot + "dead/";

// The key ends in the commit's version, which keeps jobs in order. The value starts with one digit,
// the number of tries so far.
Operation Enqueue(const std::string& job, std::chrono::milliseconds delay = 0ms, int tries = 0) {
  Operation put = Operation::Append(kQueue, std::to_string(tries) + job);
  put.delay = delay;
  return put;
}

// Stands for the real work. Effects outside Baton happen at least once.
bool Send(const std::string& job, int tries) { return std::stoi(job) % 4 < tries; }

// The job leaves the queue in the same commit as its outcome: done, due again later, or dead.
Status WorkOnOne(client::Transaction& txn) {
  const auto due = txn.Scan({.range = KeyRange::Prefix(kQueue),
                             .limit = 1,
                             .locking = Locking::kSkipLocked,
                             .wait = 100ms});
  if (!due.ok() || due->empty()) return due.status();
  const int tries = due->front().value.front() - '0' + 1;
  const std::string job = due->front().value.substr(1);
  txn.Delete(due->front().key);
  if (Send(job, tries)) {
    txn.Add(kDone + job, 1);
  } else if (tries < kTriesMax) {
    txn.Queue(Enqueue(job, 20ms * (1 << tries), tries));
  } else {
    txn.Queue(Operation::Append(kDead, job));
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  client::Client db(OptionsFrom(argc, argv));
  Must(db.Clear(KeyRange::Prefix(kRoot)));
  for (int i = 0; i < 60; ++i) {
    Must(db.Apply({.operations = {Enqueue(std::to_string(i), i * 2ms)}}));
  }

  std::vector<std::jthread> workers(3);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&db] {
      while (Must(db.Count(KeyRange::Prefix(kQueue))).count > 0) Must(db.Run(WorkOnOne).commit);
    });
  }
  workers.clear();

  const auto done = Must(db.Scan({.range = KeyRange::Prefix(kDone)}));
  const auto dead = Must(db.Scan({.range = KeyRange::Prefix(kDead)}));
  for (const Item& job : done) Expect(job.value == "1", "no job is done twice");
  for (const Item& job : dead) Expect(!Send(job.value, kTriesMax), "only hopeless jobs die");
  Expect(done.size() + dead.size() == 60, "every job is done or dead");
  std::cout << done.size() << " jobs were each done once, and " << dead.size() << " are dead\n";
}
