#include "launch/workload.hpp"

#include <gtest/gtest.h>

#include <cstdlib>

#include "sys/files.hpp"
#include "sys/remove_tree.hpp"

namespace gpuden::test {
namespace {

using plan::Threading;

class Project : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    const char* pool = "def work():\n    Parallel(n_jobs=-1)\n";
    for (const char* name : {"tools.py", "pkg/pool.py", "lib/elsewhere.py"}) write(name, pool);
    write("pkg/deep.py", "from .pool import work\n");
    write("pkg/plain.py", "import os\nfrom . import plain\n");
  }

  void TearDown() override { sys::remove_tree(folder_); }

  void write(const std::string& name, std::string_view text) const {
    const std::string path = folder_ + "/" + name;
    sys::make_folder(path.substr(0, path.rfind('/')), 0700);
    sys::write_file(path, text);
  }

  [[nodiscard]] Threading threading_of(std::string_view script) const {
    write("main.py", script);
    return launch::read_workload({"python3", folder_ + "/main.py"}, {{"PYTHONPATH", folder_ + "/lib"}})
        .threading;
  }

 private:
  std::string folder_ = testing::TempDir() + "gpuden-project-XXXXXX";
};

TEST_F(Project, APoolIsSeenInTheModulesThatAScriptImports) {
  for (const char* script : {"import tools", "from pkg.deep import work as w\r\n", "from pkg import (deep)",
                             "def main():\n    import os, elsewhere"}) {
    EXPECT_EQ(threading_of(script), Threading::divided) << script;
  }
}

TEST_F(Project, ModulesThatItDoesNotImportDoNotCount) {
  EXPECT_EQ(threading_of("import pkg.plain\n# important\nimport\n"), Threading::perhaps_divided);
}

}  // namespace
}  // namespace gpuden::test
