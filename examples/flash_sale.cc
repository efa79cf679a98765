// A flash sale. A buyer holds one unit for a moment, and a sweep gives unpaid units back to the
// stock. A late checkout races the sweep, and exactly one of them gets the unit.
//
// Usage: flash_sale [ADDRESS]

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "example.h"

namespace {

using namespace baton;
using namespace std::chrono_literals;

constexpr int kUnits = 40;
constexpr int kBuyers = 90;
constexpr auto kTimeToPay = 100ms;

const std::string kRoot = "example/sale/";
const std::string kStock = kRoot + "stock";
const std::string kHold = kRoot + "hold/";
const std::string kOrder = kRoot + "order/";
// The lifetime is on a key of its own. If the hold itself expired, its unit would vanish with it.
const std::string kTimer = kRoot + "timer/";

bool Hold(client::Client& db, const std::string& buyer) {
  Operation timer = Operation::Put(kTimer + buyer, "");
  timer.ttl = kTimeToPay;
  return Must(db.Apply({.conditions = {Condition::Counter(kStock, {.min = 1})},
                        .operations = {Operation::Add(kStock, -1),
                                       Operation::Put(kHold + buyer, ""), timer}}))
      .succeeded;
}

// Checkout and the sweep both need the hold and both delete it, so only the first has an effect.
bool CheckOut(client::Client& db, const std::string& buyer) {
  return Must(db.Apply({.conditions = {Condition::Exists(kHold + buyer)},
                        .operations = {Operation::Delete(kHold + buyer),
                                       Operation::Put(kOrder + buyer, "paid")}}))
      .succeeded;
}

// It keeps no state, so it may crash, or run in many places at once.
void Sweep(client::Client& db) {
  for (Result<Item>& hold : db.Iterate({.range = KeyRange::Prefix(kHold), .keys_only = true})) {
    const std::string buyer = Must(std::move(hold)).key.substr(kHold.size());
    Must(db.Apply(
        {.conditions = {Condition::Exists(kHold + buyer), Condition::Absent(kTimer + buyer)},
         .operations = {Operation::Delete(kHold + buyer), Operation::Add(kStock, 1)}}));
  }
}

struct Units {
  std::uint64_t in_stock;
  std::uint64_t held;
  std::uint64_t sold;
};

Units TakeStock(client::Client& db) {
  client::Transaction snapshot = db.Begin({.read_only = true, .deferrable = true});
  const Units units{.in_stock = std::stoul(Must(snapshot.Get(kStock))->value),
                    .held = Must(snapshot.Count(KeyRange::Prefix(kHold))).count,
                    .sold = Must(snapshot.Count(KeyRange::Prefix(kOrder))).count};
  Expect(units.in_stock + units.held + units.sold == kUnits, "each unit is in exactly one place");
  return units;
}

}  // namespace

int main(int argc, char** argv) {
  client::Client db(OptionsFrom(argc, argv));
  Must(db.Clear(KeyRange::Prefix(kRoot)));
  Must(db.Add(kStock, kUnits));

  std::atomic<int> shopping = kBuyers;
  std::atomic<std::uint64_t> paid = 0;
  std::vector<std::jthread> buyers;
  buyers.reserve(kBuyers);
  for (int i = 0; i < kBuyers; ++i) {
    buyers.emplace_back([&, i] {
      std::this_thread::sleep_for(i * 3ms);
      const std::string buyer = std::to_string(i);
      if (Hold(db, buyer) && i % 3 != 0) {  // One in three walks away.
        std::this_thread::sleep_for(kTimeToPay * (i % 5) / 2);
        paid += CheckOut(db, buyer);
      }
      --shopping;
    });
  }
  while (shopping > 0 || TakeStock(db).held > 0) {
    Sweep(db);
    TakeStock(db);
    std::this_thread::sleep_for(10ms);
  }

  const Units units = TakeStock(db);
  Expect(units.sold == paid, "there is one order for each checkout that succeeded");
  std::cout << units.sold << " units were sold, and " << units.in_stock << " are back in stock\n";
}
