#include "render/html.hpp"

#include "sys/text.hpp"

namespace gpuden::render {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2028; --faint: #586270;
  --line: #dde1e7; --good: #14753c; --busy: #2563c9; --warn: #a35200 }
@media (prefers-color-scheme: dark) { :root { --page: #12151a; --card: #1c2128; --ink: #e8ebef;
  --faint: #9ba5b3; --line: #333b46; --good: #56d089; --busy: #6ea8ff; --warn: #f2ad4e } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 1.2rem; background: var(--page); color: var(--ink);
  font: 1rem/1.4 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.6rem }
h2 { margin: 1.6rem 0 .6rem; font-size: 1.15rem }
p { margin: .2rem 0 }
small, .faint { color: var(--faint); font-size: .85rem; font-weight: 400 }
.card { padding: .75rem; background: var(--card); border: 1px solid var(--line); border-radius: .5rem;
  break-inside: avoid }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .4rem; text-align: left }
th { color: var(--faint); font-size: .85rem; font-weight: 400; overflow-wrap: normal }
td { border-top: 1px solid var(--line) }
)";

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : sys::printable(text)) {
    const bool is_special = sys::contains(std::string_view("&<>\"'"), letter);
    escaped += is_special ? format("&#{};", int{letter}) : std::string{letter};
  }
  return escaped;
}

std::string render_page(const Page& page) {
  const Html refresh = page.refresh_seconds
                           ? fill(R"(<meta http-equiv="refresh" content="{}">)", *page.refresh_seconds)
                           : Html{};
  return fill(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">{3}
<title>{0}</title>
<style>{2}</style>
</head>
<body>
<h1>{0}</h1>
<p class="faint">{1}</p>
{4}
</body>
</html>
)",
              page.title, page.subtitle, Html{format("{}{}", kStyle, page.style)}, refresh, page.body)
      .markup;
}

}  // namespace gpuden::render
