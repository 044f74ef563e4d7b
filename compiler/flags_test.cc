#include "compiler/flags.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(Flags, OnlyBeatsDisableWhichBeatsEnable) {
  const OpListFlags ops =
      ParseFlags("--enable_cluster_ops=Exp,,Log --disable_cluster_ops=Log").cluster_ops;
  EXPECT_TRUE(ops.Selects("Exp", false));
  EXPECT_FALSE(ops.Selects("Log", true));
  EXPECT_TRUE(ops.Selects("Add", true));
  const OpListFlags only =
      ParseFlags("--enable_expand_ops_only=Square --disable_expand_ops=Square").expand_ops;
  EXPECT_TRUE(only.Selects("Square", false));
  EXPECT_FALSE(only.Selects("Softmax", true));
}

TEST(Flags, AnOnlyListOfUnknownOpsSelectsNothing) {
  EXPECT_FALSE(ParseFlags("--enable_cluster_ops_only=Nothing").cluster_ops.Selects("Add", true));
}

TEST(Flags, EachPassListCountsOnlyInItsOwnCase) {
  EXPECT_FALSE(ParseFlags("--enable_pass=pack --disable_pass=pack").Runs("pack"));
  EXPECT_TRUE(ParseFlags("--opt_level=1 --enable_pass=pack --disable_pass=pack").Runs("pack"));
  EXPECT_FALSE(ParseFlags("--opt_level=1").Runs("pack"));
  EXPECT_TRUE(ParseFlags("--opt_level=0 --disable_pass=dce").Runs("dce"));
}

TEST(Flags, MistakesOnlyWarn) {
  const Flags flags = ParseFlags(
      "--opt_level=1 --opt_level=0 opt_level=0 --a= --a=b=c --composite_op_limit_size=0 "
      "--enable_ge_limits=yes --opt_levl=0 "
      "--dump_as_text --disable_expand_ops=Sofmax --disable_pass=split.graph_kernel_splitter");
  EXPECT_EQ(flags.Canonical(), "--opt_level=1");
  EXPECT_THAT(
      flags.warnings,
      ElementsAre(HasSubstr("first of a repeated"), HasSubstr("--key=value"),
                  HasSubstr("--key=value"), HasSubstr("--key=value"), HasSubstr("at least 1"),
                  HasSubstr("true or false"), HasSubstr("did you mean \"opt_level\""),
                  HasSubstr("means nothing"), HasSubstr("did you mean \"Softmax\""),
                  HasSubstr("did you mean \"split\"")));
}

TEST(Flags, CanonicalFormHasOnlyWhatMatters) {
  EXPECT_EQ(ParseFlags(
                "--opt_level=7\r\n--fusion_ops_level=2\t--enable_parallel_fusion --enable_pass=cse")
                .Canonical(),
            "");
  const std::string canonical = ParseFlags(
                                    "--enable_recompute_fusion=off "
                                    "--disable_cluster_ops=Mul,TensorAdd,Mul --enable_ge_limits")
                                    .Canonical();
  EXPECT_EQ(canonical,
            "--enable_ge_limits=1 --disable_cluster_ops=Add,Mul --disable_pass=recompute");
  EXPECT_EQ(ParseFlags(canonical).Canonical(), canonical);
  EXPECT_THAT(ParseFlags(canonical).warnings, IsEmpty());
}

}  // namespace

}  // namespace kiln
