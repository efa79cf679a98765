// The Python library is held to the same vectors.

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "baton/client.h"
#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton::keys {
namespace {

using namespace std::chrono_literals;

nlohmann::json Vectors(const char* name) {
  return nlohmann::json::parse(std::ifstream(BATON_TESTS_DIR "/client/tuple_keys.json")).at(name);
}

Field FieldIn(const nlohmann::json& field) {
  if (field.contains("string")) return field["string"].get<std::string>();
  const std::int64_t number = std::stoll(field.front().get<std::string>());
  if (field.contains("integer")) return number;
  return Time(std::chrono::microseconds(number));
}

TEST(TupleKeys, AreWrittenAndReadAsTheVectorsSay) {
  std::string previous;
  for (const nlohmann::json& vector : Vectors("keys_in_order")) {
    std::vector<Field> fields;
    for (const nlohmann::json& field : vector.at("fields")) fields.push_back(FieldIn(field));
    const std::string key = vector.at("key");
    EXPECT_EQ(PackFields(fields), key);
    EXPECT_EQ(Must(Unpack(key)), fields) << key;
    EXPECT_LT(std::exchange(previous, key), key);
  }
  for (const nlohmann::json& key : Vectors("not_tuples")) {
    EXPECT_ERROR(Unpack(key.get<std::string>()), Code::kInvalidArgument, "not a tuple key") << key;
  }
}

TEST(TupleKeys, TakeTheUsualTypesAndRefuseWhatHasNoKey) {
  const auto time = std::chrono::sys_days(std::chrono::year(2031) / 1 / 2) + 1999ns;
  EXPECT_EQ(Prefix("a", std::string("b"), std::uint64_t{7}, -1, time),
            "(a)/(b)/00000000000000000007/-9999999999999999999/@2031-01-02T00:00:00.000001Z/");
  EXPECT_THROW(Pack(UINT64_MAX), std::out_of_range);
  EXPECT_THROW(Pack(Time::max()), std::out_of_range);
  EXPECT_THROW(Pack(std::chrono::sys_seconds::max()), std::out_of_range);
}

TEST(TupleKeys, SortAsTheirTuplesDoAndAreReadOnlyAsWritten) {
  std::mt19937_64 random(TestSeed());
  const auto make = [&random] {
    std::vector<Field> fields(1 + random() % 3);
    for (Field& field : fields) {
      const auto number = static_cast<std::int64_t>(random()) >> random() % 64;
      std::string text(random() % 3, '\0');
      for (char& byte : text) byte = std::string_view("\0()*+/0\xff", 8)[random() % 8];
      field = std::array<Field, 3>{text, number,
                                   Time(std::chrono::microseconds(number >> 8))}[random() % 3];
    }
    return fields;
  };
  for (int round = TestRounds(20'000); round > 0; --round) {
    const std::vector<Field> one = make();
    const std::vector<Field> other = make();
    std::string key = PackFields(one);
    ASSERT_EQ(key < PackFields(other), one < other) << key << ' ' << PackFields(other);
    ASSERT_EQ(Must(Unpack(key)), one);

    key[random() % key.size()] = static_cast<char>(random());
    if (const Result<std::vector<Field>> damaged = Unpack(key); damaged.ok()) {
      ASSERT_EQ(PackFields(*damaged), key);
    }
  }
}

using StoredTupleKeys = SystemTest;

TEST_F(StoredTupleKeys, EndInTheVersionThatTheServerAppends) {
  const Position version = Must(client_.Put(Prefix("job"), "", {.append_version = true})).version;
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{Pack("job", version)});
  EXPECT_EQ(Must(client_.GetUsage()).prefixes.at(0).prefix, Prefix("job"));
}

}  // namespace
}  // namespace baton::keys
