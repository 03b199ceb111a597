#pragma once

#include <string_view>

namespace trainhost::report {

inline constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --faint: #8883; --soft: #888 }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1200px; margin: 24px auto; padding: 0 20px }
h1 { font-size: 22px; margin: 0 0 12px }
h3 { font-size: 14px; margin: 14px 0 4px }
summary { font-size: 17px; font-weight: 600; margin: 22px 0 8px; cursor: pointer }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 24px 4px 0; text-align: left; vertical-align: top; overflow-wrap: anywhere }
tr { border-bottom: 1px solid var(--faint) }
pre { margin: 4px 0; padding: 8px 12px; background: #8881; white-space: pre-wrap; overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 12px }
figure { margin: 0; padding: 8px 10px; border: 1px solid var(--faint); border-radius: 6px }
figcaption { display: flex; flex-wrap: wrap; gap: 0 10px; overflow-wrap: anywhere }
figcaption span { margin-right: auto }
text { font-size: 10px; fill: var(--soft) }
.x { text-anchor: middle }
.y { text-anchor: end; dominant-baseline: middle }
.grid { stroke: var(--faint) }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-linejoin: round }
circle { fill: currentColor }
)";

}  // namespace trainhost::report
