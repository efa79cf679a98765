// A job queue whose workers crash. A worker holds its job by a lock, which the server frees when
// the connection ends, so there are no leases to renew or to time out.
//
// Usage: job_queue [ADDRESS]

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>

#include "example.h"

namespace {

using namespace baton;
using namespace std::chrono_literals;

constexpr int kJobs = 60;
constexpr int kWorkers = 3;
constexpr int kJobsBeforeCrash = 7;

const std::string kRoot = "example/jobs/";
const std::string kQueue = kRoot + "queue/";
const std::string kDone = kRoot + "done/";

// The key ends in the counter's next number, which keeps the queue in order of arrival.
void Enqueue(client::Client& db, const std::string& job) {
  Operation put = Operation::Put(kQueue, job);
  put.suffix_from = 0;
  Must(db.Apply({.operations = {Operation::Add(kRoot + "last", 1), put}}));
}

// A job's effect and its removal are one commit. Effects outside Baton would happen at least once.
void Work(client::Client& db) {
  int taken = 0;
  for (bool idle = false; !idle;) {
    const client::RunResult run = db.Run([&](client::Transaction& txn) -> Status {
      const auto jobs = txn.Scan({.range = KeyRange::Prefix(kQueue),
                                  .limit = 1,
                                  .locking = Locking::kSkipLocked,
                                  .wait = 200ms});
      if (!jobs.ok()) return jobs.status();
      idle = jobs->empty();
      if (idle) return {};
      txn.Add(kDone + jobs->front().value, 1);
      Status removed = txn.Write(Operation::Delete(jobs->front().key));
      if (++taken > kJobsBeforeCrash) std::raise(SIGKILL);
      return removed;
    });
    Must(run.commit);
  }
}

void StartWorker(std::string address) {
  std::string program = "/proc/self/exe";
  std::string role = "worker";
  const std::array<char*, 4> arguments = {program.data(), address.data(), role.data(), nullptr};
  Expect(posix_spawn(nullptr, program.c_str(), nullptr, nullptr, arguments.data(), environ) == 0,
         "a worker starts");
}

}  // namespace

int main(int argc, char** argv) {
  const client::ClientOptions options = OptionsFrom(argc, argv);
  client::Client db(options);
  if (argc > 2) {
    Work(db);
    return 0;
  }

  Must(db.Clear(KeyRange::Prefix(kRoot)));
  for (int i = 0; i < kJobs; ++i) Enqueue(db, "email " + std::to_string(i));
  for (int i = 0; i < kWorkers; ++i) StartWorker(options.address);
  int crashes = 0;
  for (int status = 0; wait(&status) > 0;) {
    if (status == 0) continue;
    Expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a worker fails only on purpose");
    ++crashes;
    StartWorker(options.address);
  }

  const auto done = Must(db.Scan({.range = KeyRange::Prefix(kDone)}));
  Expect(done.size() == kJobs, "every job is done");
  for (const Item& job : done) Expect(job.value == "1", "no job is done twice");
  std::cout << kJobs << " jobs were each done once, through " << crashes << " crashes\n";
}
