// Signing keys, the store's address and bundles: what users type, save and keep.

#include <zstd.h>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "server/cache/bundle.h"
#include "server/cache/record.pb.h"
#include "server/cache/seal.h"
#include "server/cache/valkey/address.h"

namespace kiln {
namespace {

using ::testing::HasSubstr;

constexpr char kSecret[] = "0123456789abcdef0123456789abcdef";

// Made from docs/formats.md alone. Every release must read it, so it never changes. It holds an
// entry of an unknown kind, then the text "hello" of the build "old".
constexpr char kVersion1[] =
    "4b494c4e424e444c01000000a4dfbe50d0042ee56900000028b52ffd20600103000700000003000000414141"
    "41414141414141414141414141414141414141414141414141414141413f3f3f010000000d00000042424242"
    "424242424242424242424242424242424242424242424242424242421a0568656c6c6f8201036f6c647baad2"
    "0f27478d76b1670a800e1879e34f7b50c006bdb91b3791e1ad3701c46400000000b01043f7cbfae0334a24d3"
    "9367d08c7cb479477610f312ac8a54c2743bdf9435";

SigningKey KeyOf(std::string_view content = kSecret) {
  return SigningKey::FromContent(content).value();
}

KeyedRecord Text(std::string text) {
  auto record = std::make_shared<stored::Record>();
  record->set_text(text);
  return {Key::Of({{"text", text}}), record};
}

// In the pieces that the writer gave: a block each.
std::vector<std::string> Write(const std::vector<KeyedRecord>& entries) {
  std::vector<std::string> blocks;
  BundleWriter writer(KeyOf(), [&](std::string bytes) {
    blocks.push_back(std::move(bytes));
    return absl::OkStatus();
  });
  for (const KeyedRecord& entry : entries) EXPECT_TRUE(writer.Add(entry).ok());
  EXPECT_TRUE(writer.Finish().ok());
  return blocks;
}

absl::StatusOr<std::vector<KeyedRecord>> Read(std::vector<std::string> pieces) {
  BundleReader reader(KeyOf(), [&, next = size_t{0}]() mutable -> std::optional<std::string> {
    if (next == pieces.size()) return std::nullopt;
    return pieces[next++];
  });
  std::vector<KeyedRecord> entries;
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<KeyedRecord> entry, reader.Next());
    if (!entry) return entries;
    entries.push_back(*entry);
  }
}

TEST(SigningKeyTest, TextIsOneKeyHoweverItWasSavedAndBinaryIsExact) {
  const std::string text = kSecret;
  for (const std::string& saved : {text + "\n", text + "\r\n", "\xEF\xBB\xBF" + text + " \n\n"}) {
    EXPECT_EQ(KeyOf(saved).id(), KeyOf().id());
  }
  EXPECT_EQ(KeyOf(text + "\r\n" + text).id(), KeyOf(text + "\n" + text).id());
  const std::string binary = "\x01" + std::string(30, '\x90');
  EXPECT_NE(KeyOf(binary + "\n").id(), KeyOf(binary + " ").id());
  EXPECT_THAT(SigningKey::FromContent(text.substr(1) + "\n").status().message(),
              HasSubstr("31 bytes without the blanks"));
  EXPECT_THAT(SigningKey::Read("/dev/zero").status().message(), HasSubstr("16 MiB"));
  std::string wide = "\xFF\xFE";
  EXPECT_TRUE(SigningKey::FromContent(wide + text).ok());
  for (const char c : text) wide += {c, '\0'};
  EXPECT_THAT(SigningKey::FromContent(wide).status().message(), HasSubstr("UTF-16"));
}

TEST(SealTest, ASignatureHoldsForOneKeyAndOneSigner) {
  const SigningKey ours = KeyOf(), theirs = KeyOf(std::string(32, 'x'));
  const auto [key, record] = Text("a");
  const std::string sealed = Seal(key, *record, &ours);
  EXPECT_NE(Unseal(key, sealed, &ours), nullptr);
  EXPECT_EQ(Unseal(key, sealed, &theirs), nullptr);
  EXPECT_EQ(Unseal(Text("b").key, sealed, &ours), nullptr);
  EXPECT_EQ(Unseal(key, Seal(key, *record), &ours), nullptr);
}

TEST(AddressTest, ReadsEveryFormAndRefusesTheRest) {
  const valkey::Address full = valkey::Address::Parse(" REDISS://kiln@[::1]:7000/2\n").value();
  EXPECT_TRUE(full.tls);
  EXPECT_EQ(absl::StrCat(full.user, " ", full.ToString(), " ", full.database), "kiln [::1]:7000 2");
  EXPECT_EQ(valkey::Address::Parse("redis://store/").value().ToString(), "store:6379");
  for (const char* url : {"store:1", "redis://", "redis://a:0", "redis://a:b", "redis://a/x",
                          "redis://::1", "redis://a?password=b", "redis://u:p/q@a"}) {
    EXPECT_FALSE(valkey::Address::Parse(url).ok()) << url;
  }
}

TEST(BundleTest, TheFirstVersionStillOpens) {
  std::string bytes;
  ASSERT_TRUE(absl::HexStringToBytes(kVersion1, &bytes));
  const std::vector<KeyedRecord> entries = Read({bytes}).value();
  ASSERT_EQ(entries.size(), 1);
  EXPECT_EQ(entries[0].key.bytes(), std::string(32, 'B'));
  EXPECT_EQ(entries[0].record->text(), "hello");
  EXPECT_EQ(entries[0].record->build(), "old");
  bytes[8] = 2;
  EXPECT_THAT(Read({bytes}).status().message(), HasSubstr("version 2"));
}

TEST(BundleTest, EveryCutAndEveryFlipIsFound) {
  const std::vector<std::string> blocks = Write({Text("a"), Text("b")});
  const std::string bytes = blocks.at(0) + blocks.at(1);
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_EQ(Read({bytes.substr(0, i), "", bytes.substr(i)}).value().size(), 2);
    EXPECT_FALSE(Read({bytes.substr(0, i)}).ok()) << i;
    std::string flipped = bytes;
    flipped[i] ^= 1 << i % 8;
    EXPECT_FALSE(Read({flipped}).ok()) << i;
  }
  EXPECT_FALSE(Read({bytes, "x"}).ok());
  EXPECT_TRUE(Read(Write({})).value().empty());
}

TEST(BundleTest, EntriesSpanBlocksThatCannotBeMovedOrDropped) {
  // The second ends exactly with a block.
  const std::vector<KeyedRecord> entries = {Text(std::string(1 << 20, 'a')),
                                            Text(std::string((1 << 20) - 88, 'b')),
                                            Text(std::string(1 << 20, 'c'))};
  std::vector<std::string> blocks = Write(entries);
  ASSERT_EQ(blocks.size(), 5);
  const std::vector<KeyedRecord> read = Read(blocks).value();
  ASSERT_EQ(read.size(), 3);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(read[i].record->text() == entries[i].record->text());
  EXPECT_FALSE(Read({blocks[0], blocks[1], blocks[4]}).ok());
  std::swap(blocks[1], blocks[2]);
  EXPECT_FALSE(Read(blocks).ok());
}

TEST(BundleTest, EvenASignedBombIsRefused) {
  const auto refusal = [](const std::string& content) {
    std::string frame(ZSTD_compressBound(content.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1));
    const std::string header = Write({})[0].substr(0, 20);
    const std::string size = {static_cast<char>(frame.size()), static_cast<char>(frame.size() >> 8),
                              0, 0};
    const std::string previous = KeyOf().Sign("kiln bundle header", {header});
    return Read({header, size, frame, KeyOf().Sign("kiln bundle block", {previous, size, frame})})
        .status();
  };
  EXPECT_THAT(refusal(std::string(8 << 20, '\0')).message(), HasSubstr("1 MiB"));
  EXPECT_THAT(refusal(std::string(40, '\xFF')).message(), HasSubstr("256 MiB"));
}

}  // namespace
}  // namespace kiln
