#include "server/cache/cache.h"

#include <signal.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "server/cache/record.pb.h"
#include "server/cache/sqlite.h"
#include "tests/harness/process.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using harness::Eventually;

Key KeyOf(int n) { return Key::Of({{"n", absl::StrCat(n)}}); }

RecordPtr RecordOf(int n, int bytes = 3000) {
  auto record = std::make_shared<stored::Record>();
  record->set_text(absl::StrCat(n, std::string(bytes, '.')));
  return record;
}

bool Holds(Cache& cache, int n) {
  const RecordPtr record = cache.Get(KeyOf(n));
  if (record != nullptr) EXPECT_EQ(record->text(), RecordOf(n)->text());
  return record != nullptr;
}

class CacheTest : public testing::Test {
 protected:
  void Fill(int first, int end) {
    Cache cache(options_);
    for (int n = first; n < end; ++n) cache.Put(KeyOf(n), RecordOf(n));
  }
  int64_t FolderBytes() const {
    int64_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(file_.parent_path()))
      bytes += entry.file_size();
    return bytes;
  }

  Cache::Options options_ = {.dir = harness::NewFolder() + "/odd ?#% name"};
  const fs::path file_ = options_.dir + "/v1/cache.db";
};

TEST(KeyTest, PartsDoNotRunTogether) {
  EXPECT_NE(Key::Of({{"a", "1"}, {"b", "23"}}), Key::Of({{"a", "12"}, {"b", "3"}}));
  EXPECT_NE(Key::Of({{"a", "b1"}}), Key::Of({{"ab", "1"}}));
  EXPECT_EQ(Key::FromHex(KeyOf(1).ToHex()), KeyOf(1));
  EXPECT_FALSE(Key::FromHex("abcd"));
  EXPECT_FALSE(Key::FromHex(std::string(64, 'g')));
}

TEST_F(CacheTest, KeepsRecordsInAPrivateFolderButNotFailures) {
  {
    auto failure = std::make_shared<stored::Record>();
    failure->mutable_failure()->set_code(3);
    Cache cache(options_);
    cache.Put(KeyOf(1), RecordOf(1));
    cache.Put(KeyOf(2), failure);
    EXPECT_NE(cache.Get(KeyOf(2)), nullptr);
  }
  Cache cache(options_);
  EXPECT_TRUE(Holds(cache, 1));
  EXPECT_FALSE(Holds(cache, 2));
  EXPECT_EQ(fs::status(file_.parent_path()).permissions(), fs::perms::owner_all);
}

TEST_F(CacheTest, LevelsOffAndKeepsWhatIsUsed) {
  options_.disk_bytes = options_.memory_bytes = 1 << 20;
  for (int round = 0; round < 20; ++round) {
    Cache cache(options_);
    if (round > 0) ASSERT_TRUE(Holds(cache, 0)) << round;
    for (int n = 100 * round; n < 100 * round + 100; ++n) cache.Put(KeyOf(n), RecordOf(n));
  }
  EXPECT_LE(FolderBytes(), 1 << 20);
  Cache cache(options_);
  EXPECT_FALSE(Holds(cache, 1));
  EXPECT_TRUE(Holds(cache, 1999));
}

TEST_F(CacheTest, EvictionFromMemorySparesRecordsInUse) {
  options_.memory_bytes = 64 << 10;
  Cache cache(options_);
  cache.Put(KeyOf(0), RecordOf(0));
  const RecordPtr held = cache.Get(KeyOf(0));
  for (int n = 1; n < 100; ++n) cache.Put(KeyOf(n), RecordOf(n));
  EXPECT_LE(cache.stats()[0].bytes, 64 << 10);
  EXPECT_EQ(cache.GetFromMemory(KeyOf(0)), nullptr);
  EXPECT_EQ(held->text(), RecordOf(0)->text());
  EXPECT_TRUE(Holds(cache, 0));
}

TEST_F(CacheTest, ShrinksToALowerCap) {
  Fill(0, 1000);
  options_.disk_bytes = 1 << 20;
  Fill(0, 0);
  EXPECT_LE(FolderBytes(), 1 << 20);
}

TEST_F(CacheTest, DamagedEntriesAreMissesUntilReplaced) {
  for (const char* damage :
       {"x''", "substr(sealed, 1, 1500)", "unhex(replace(hex(sealed), '2E2E2E', '2E2F2E'))",
        "(SELECT sealed FROM entries other WHERE other.key != entries.key)"}) {
    SCOPED_TRACE(damage);
    Fill(1, 3);
    ASSERT_TRUE(Sqlite::Open(file_, Sqlite::Mode::kReadWrite)
                    .value()
                    ->Execute(absl::StrCat("UPDATE entries SET sealed = ", damage,
                                           " WHERE key = x'", KeyOf(1).ToHex(), "'"))
                    .ok());
    {
      Cache cache(options_);
      EXPECT_FALSE(Holds(cache, 1));
      EXPECT_TRUE(Holds(cache, 2));
      EXPECT_EQ(cache.stats()[1].damaged, 1);
      cache.Put(KeyOf(1), RecordOf(1));
    }
    Cache healed(options_);
    EXPECT_TRUE(Holds(healed, 1));
  }
}

TEST_F(CacheTest, ADamagedFileIsReplaced) {
  for (const int offset : {0, 100, 4096}) {
    SCOPED_TRACE(offset);
    Fill(0, 50);
    std::fstream(file_, std::ios::in | std::ios::out).seekp(offset) << std::string(40000, 'x');
    {
      Cache cache(options_);
      EXPECT_FALSE(Holds(cache, 7));
      EXPECT_GT(cache.stats()[1].damaged, 0);
      cache.Put(KeyOf(7), RecordOf(7));
    }
    Cache healed(options_);
    EXPECT_TRUE(Holds(healed, 7));
  }
}

TEST_F(CacheTest, SurvivesTheDeletionOfItsFolder) {
  {
    Cache cache(options_);
    cache.Put(KeyOf(1), RecordOf(1));
    ASSERT_TRUE(Eventually([&] { return cache.stats()[1].entries == 1; }));
    fs::remove_all(options_.dir);
    cache.Put(KeyOf(2), RecordOf(2));
  }
  Cache cache(options_);
  EXPECT_TRUE(Holds(cache, 2));
}

TEST_F(CacheTest, WorksOnAFullDiskAndStoresAgainAfterwards) {
  Fill(0, 1);
  signal(SIGXFSZ, SIG_IGN);
  rlimit normal;
  getrlimit(RLIMIT_FSIZE, &normal);
  const rlimit full = {0, normal.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full);
  Cache cache(options_);
  const bool old_record_found = Holds(cache, 0);
  cache.Put(KeyOf(1), RecordOf(1));
  const bool failed = Eventually([&] { return cache.stats()[1].failures > 0; });
  setrlimit(RLIMIT_FSIZE, &normal);

  EXPECT_TRUE(old_record_found);
  EXPECT_TRUE(failed);
  EXPECT_TRUE(Holds(cache, 1));
  int n = 2;
  EXPECT_TRUE(Eventually([&] {
    cache.Put(KeyOf(n), RecordOf(n));
    ++n;
    return cache.stats()[1].entries > 1;
  }));
}

TEST_F(CacheTest, WorksWithoutAFolder) {
  options_.dir = harness::WriteFile("file", "") + "/cache";
  Cache cache(options_);
  cache.Put(KeyOf(1), RecordOf(1));
  EXPECT_TRUE(Holds(cache, 1));
  EXPECT_FALSE(Holds(cache, 2));
  EXPECT_GT(cache.stats()[1].failures, 0);
}

TEST_F(CacheTest, ManyShareANewFolder) {
  {
    std::vector<std::jthread> servers;
    for (int i = 0; i < 8; ++i) servers.emplace_back([&, i] { Fill(20 * i, 20 * i + 20); });
  }
  Cache cache(options_);
  for (int n = 0; n < 160; ++n) EXPECT_TRUE(Holds(cache, n)) << n;
}

}  // namespace
}  // namespace kiln
