#include <fcntl.h>

#include "config/units.hpp"
#include "host/cpus.hpp"
#include "host/nvidia.hpp"
#include "host/recorded_machine.hpp"
#include "ledger/record.hpp"
#include "plan/threads.hpp"
#include "support.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::test {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesAsPeopleTypeThem) {
  for (const char* text : {"10G", "10GiB", "10gb", "10 GB", "10Gi", "10240M"})
    EXPECT_EQ(config::parse_size(text), 10 * config::kGiB) << text;
  EXPECT_EQ(config::parse_size("1.5g"), 1536 * config::kMiB);
  for (const char* text : {"", "10", "G", "-1G", "1,5G", "10X", "1e9G", "99999999999T"})
    EXPECT_THROW(config::parse_size(text), sys::Error) << text;
}

TEST(Units, DurationsAsPeopleTypeThem) {
  for (const char* text : {"90m", "1h30m", "1:30:00", "1.5H", "5400s", "1 hour 30 min", "0-01:30:00"})
    EXPECT_EQ(config::parse_duration(text), 90min) << text;
  for (const char* text : {"", "m", "30", "0.5", "-5s", "1h30", "1:30", "5x", "1..2s", "9999999d"})
    EXPECT_THROW(config::parse_duration(text), sys::Error) << text;
  EXPECT_EQ(config::format_duration(130min), "2h10m");
  EXPECT_EQ(config::format_duration(100ms), "0.1s");
}

TEST(Ranges, ReadAndWriteTheKernelsSyntax) {
  EXPECT_EQ(sys::parse_ranges("8,0-2,1\n"), (std::vector{0, 1, 2, 8}));
  EXPECT_EQ(sys::format_ranges({0, 1, 2, 8}), "0-2,8");
  for (const char* text : {"2-1", "-1", "1,", "0-99999", "a"}) EXPECT_FALSE(sys::parse_ranges(text)) << text;
}

TEST(Procfs, PlaceholdersAreUnknown) {
  const auto gpu = host::parse_information("000f:01:00.0", "Model: \t\t Unknown\nGPU UUID: \t GPU-????\n")
                       .value_or(host::Gpu{});
  EXPECT_EQ(gpu.pci.text(), "000f:01:00.0");
  EXPECT_FALSE(gpu.model || gpu.uuid || gpu.node);
}

TEST(Procfs, AFolderNamedByNumberTakesItsAddressFromTheText) {
  EXPECT_EQ(host::parse_information("0", "Bus Location: \t 0000:02.00.0\n").value_or(host::Gpu{}).pci.text(),
            "0000:02:00.0");
  EXPECT_FALSE(host::parse_information("0", "Model: X\n"));
}

TEST(Cgroup, TheTightestAncestorCounts) {
  host::RecordedMachine machine;
  machine.files = {{"/proc/self/cgroup", "0::/a/b:c/d\n"},
                   {"/sys/fs/cgroup/a/b:c/d/cpu.max", "max 100000\n"},
                   {"/sys/fs/cgroup/a/b:c/cpu.max", "250000 100000\n"},
                   {"/sys/fs/cgroup/a/cpu.max", "800000 100000\n"}};
  EXPECT_EQ(host::read_cpus(machine).quota, 3);
  machine.files = {{"/proc/self/cgroup", "4:cpuset:/x\n3:cpu,cpuacct:/docker/1\n"},
                   {"/sys/fs/cgroup/cpu/docker/cpu.cfs_quota_us", "-1\n"},
                   {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                   {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"}};
  EXPECT_EQ(host::read_cpus(machine).quota, 4);
}

TEST(Threads, OurVariablesNeverOutrankTheUsers) {
  const auto set =
      plan::thread_variables(
          {.threads = 8}, {}, 64,
          {{"POCL_CPU_MAX_CU_COUNT", "2"}, {"NUMEXPR_NUM_THREADS", "16"}, {"JULIA_NUM_THREADS", "auto"}})
          .set;
  EXPECT_EQ(set.at("POCL_MAX_PTHREAD_COUNT"), "2");
  EXPECT_FALSE(set.contains("NUMEXPR_MAX_THREADS"));
  EXPECT_EQ(set.at("OMP_NUM_THREADS"), "8");
  EXPECT_FALSE(set.contains("JULIA_NUM_THREADS"));
}

// Other releases read and write this very text.
TEST(Record, HasAFixedSpelling) {
  const std::string start = "t=5;s=host;z=host;g=0000:1a:00.0,0000:25:00.0;c=0-2;";
  const std::string end = "p=python;n=a%20b%3b%c3%a9;";
  const std::string waiting = start + "G=1;C=2;" + end;
  const auto job = ledger::decode_waiting("0123abcd", waiting + "future=1;");
  EXPECT_EQ(job.info.note, "a b;é");
  EXPECT_EQ(job.gpus.size(), 2);
  EXPECT_EQ(job.order, config::QueueOrder::arrival);
  EXPECT_EQ(ledger::encode(job), waiting);

  const std::string running = start + "T=3;L=7;u=1000;" + end;
  EXPECT_EQ(ledger::decode_running("0123abcd", running).end(), sys::Time(sys::Duration(12)));
  EXPECT_EQ(ledger::encode(ledger::decode_running("0123abcd", running)), running);
}

TEST(Text, OnlyHarmlessUtf8IsPrintable) {
  EXPECT_EQ(sys::printable("é長\x1b\xff\xc0\x80\xed\xa0\x80\xe2"), "é長????????");
}

TEST(Fd, AssignmentClosesWhatItReplaces) {
  sys::Pipe pipe = sys::make_pipe();
  const int replaced = pipe.read.get();
  pipe.read = std::move(pipe.write);
  EXPECT_LT(fcntl(replaced, F_GETFD), 0);
  EXPECT_GE(fcntl(pipe.read.get(), F_GETFD), 0);
}

}  // namespace
}  // namespace gpuden::test
