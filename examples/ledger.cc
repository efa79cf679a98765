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

constexpr int kOpeningBalance = 100;
constexpr int kTransfers = 200;
const std::string kRoot = "example/ledger/";
const std::vector<std::string> kAccounts = {kRoot + "ada", kRoot + "bob", kRoot + "cy",
                                            kRoot + "di"};

// One trip moves the money and appends to the journal. False if the funds are lacking. A repeat of
// `id` changes nothing and gets the first answer, a refusal too. So if the server restarts, the
// client can send it again by itself.
bool Transfer(client::Client& db, const std::string& id, int from, int to, int amount) {
  const std::string entry =
      std::to_string(from) + ' ' + std::to_string(to) + ' ' + std::to_string(amount);
  return Must(db.Apply({.conditions = {Condition::Counter(kAccounts[from], {.min = amount})},
                        .operations = {Operation::Add(kAccounts[from], -amount),
                                       Operation::Add(kAccounts[to], amount),
                                       Operation::Append(kRoot + "journal/", entry)},
                        .idempotency_id = id}))
      .succeeded;
}

// Checks the balances against the journal, at one snapshot. Returns the number of entries.
int Audit(client::Client& db) {
  client::Transaction books = db.Begin({.read_only = true, .deferrable = true});
  std::vector<int> balances(kAccounts.size(), kOpeningBalance);
  int entries = 0;
  for (Result<Item>& entry : books.Iterate({.range = KeyRange::Prefix(kRoot + "journal/")})) {
    int from = 0;
    int to = 0;
    int amount = 0;
    std::istringstream(Must(std::move(entry)).value) >> from >> to >> amount;
    balances.at(to) += amount;
    Expect((balances.at(from) -= amount) >= 0, "no account is ever overdrawn");
    ++entries;
  }
  for (int i = 0; const std::optional<Entry>& account : Must(books.MGet(kAccounts))) {
    Expect(std::stoi(account->value) == balances.at(i++), "each balance agrees with the journal");
  }
  return entries;
}

}  // namespace

int main(int argc, char** argv) {
  client::Client db(OptionsFrom(argc, argv));
  Must(db.Clear(KeyRange::Prefix(kRoot)));
  Position run = 0;  // A version is never used twice, so it keeps this run's ids from another's.
  for (const std::string& key : kAccounts) run = Must(db.Add(key, kOpeningBalance)).commit.version;

  // Every sender sends every transfer, as a message queue that redelivers would.
  std::array<int, 3> accepted{};
  {
    std::vector<std::jthread> senders;
    senders.reserve(accepted.size());
    for (int& count : accepted) {
      senders.emplace_back([&] {
        for (int i = 0; i < kTransfers; ++i) {
          const std::string id = kRoot + std::to_string(run) + '/' + std::to_string(i);
          count += Transfer(db, id, i % 4, (i + 1 + i % 3) % 4, 1 + i * 37 % 90);
        }
      });
    }
  }

  const int entries = Audit(db);
  for (const int count : accepted) Expect(count == entries, "an accepted transfer is entered once");
  std::cout << kTransfers << " transfers were each sent " << accepted.size()
            << " times: " << entries << " were entered once, and the others lacked the funds\n";
}
