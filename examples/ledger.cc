// A ledger in which each transfer happens exactly once, however often it is sent.
//
// Usage: ledger [ADDRESS]

#include <array>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "example.h"

namespace {

using namespace baton;

constexpr int kAccounts = 5;
constexpr int kOpeningBalance = 100;
constexpr int kTransfers = 200;
const std::string kRoot = "example/ledger/";

std::string Account(int number) { return kRoot + "account/" + std::to_string(number); }

// One trip moves the money and numbers the journal's entry. False if the funds are lacking. A
// repeat of `id` changes nothing and gets the first answer, a refusal too.
bool Transfer(client::Client& db, const std::string& id, int from, int to, int amount) {
  Operation entry =
      Operation::Put(kRoot + "journal/", std::to_string(from) + ' ' + std::to_string(to) + ' ' +
                                             std::to_string(amount));
  entry.suffix_from = 0;
  const OneShot transfer{
      .conditions = {Condition::Counter(Account(from), {.min = amount})},
      .operations = {Operation::Add(kRoot + "entries", 1), entry,
                     Operation::Add(Account(from), -amount), Operation::Add(Account(to), amount)},
      .idempotency_id = id};

  for (int tries = 1;; ++tries) {
    Result<OneShotResult> result = db.Apply(transfer);
    const Code code = result.status().code();
    const bool unanswered = code == Code::kOutcomeUnknown || code == Code::kUnavailable;
    if (!unanswered || tries == 300) return Must(std::move(result)).succeeded;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

// Checks the balances against the journal, at one snapshot. Returns the number of entries.
int Audit(client::Client& db) {
  client::Transaction books = db.Begin({.read_only = true, .deferrable = true});
  std::array<int, kAccounts> change{};
  int entries = 0;
  for (Result<Item>& entry : books.Iterate({.range = KeyRange::Prefix(kRoot + "journal/")})) {
    int from = 0;
    int to = 0;
    int amount = 0;
    std::istringstream(Must(std::move(entry)).value) >> from >> to >> amount;
    change.at(from) -= amount;
    change.at(to) += amount;
    Expect(kOpeningBalance + change.at(from) >= 0, "no account is ever overdrawn");
    ++entries;
  }
  for (int i = 0; i < kAccounts; ++i) {
    const int balance = std::stoi(Must(books.Get(Account(i)))->value);
    Expect(balance == kOpeningBalance + change.at(i), "each balance agrees with the journal");
  }
  return entries;
}

}  // namespace

int main(int argc, char** argv) {
  client::Client db(OptionsFrom(argc, argv));
  Must(db.Clear(KeyRange::Prefix(kRoot)));
  Position run = 0;  // A version is never used twice, so it keeps this run's ids from another's.
  for (int i = 0; i < kAccounts; ++i) {
    run = Must(db.Add(Account(i), kOpeningBalance)).commit.version;
  }

  // Every sender sends every transfer, as a message queue that redelivers would.
  std::array<int, 3> accepted{};
  {
    std::vector<std::jthread> senders;
    senders.reserve(accepted.size());
    for (int& count : accepted) {
      senders.emplace_back([&] {
        for (int i = 0; i < kTransfers; ++i) {
          const std::string id = kRoot + std::to_string(run) + '/' + std::to_string(i);
          count += Transfer(db, id, i % kAccounts, (i + 1 + i % 3) % kAccounts, 1 + i * 37 % 90);
        }
      });
    }
  }

  const int entries = Audit(db);
  for (const int count : accepted) Expect(count == entries, "an accepted transfer is entered once");
  std::cout << kTransfers << " transfers were each sent " << accepted.size()
            << " times: " << entries << " were entered once, and the others lacked the funds\n";
}
