//! A bar for each contender's rate, each workload to its own scale.

use indicatif::HumanCount;

use super::Report;

const WIDTH: u32 = 750;
const ROW: u32 = 22;
const BARS_AT: f64 = 160.0;
const LONGEST_BAR: f64 = 440.0;
/// Their point is latency or memory, which a rate does not show.
const LEFT_OUT: [&str; 3] = ["drop", "lone", "memory"];

impl Report {
    pub(super) fn chart(&self) -> String {
        let (mut shapes, mut y) = (String::new(), 0);
        let charted = |name| !LEFT_OUT.contains(&name);
        for workload in self.workloads.iter().filter(|w| charted(w.name)) {
            y += ROW + 10;
            let about = workload.about;
            shapes += &format!("<text x='16' y='{y}' font-weight='600'>{about}</text>\n");
            let rates = workload.contenders.iter().map(|s| s.median.per_second);
            let fastest = rates.fold(1.0, f64::max);
            for (place, standing) in workload.contenders.iter().enumerate() {
                y += ROW;
                let rate = standing.median.per_second;
                let length = (LONGEST_BAR * rate / fastest).max(1.0);
                shapes += &format!(
                    "<text x='{label}' y='{y}' text-anchor='end'>{name}</text>\
                     <rect x='{BARS_AT}' y='{top}' width='{length:.1}' height='16' rx='2' fill='{fill}'/>\
                     <text x='{end:.1}' y='{y}'>{rate} a second</text>\n",
                    label = BARS_AT - 8.0,
                    name = standing.name,
                    top = y - 13,
                    fill = if place == 0 { "#d9480f" } else { "#adb5bd" },
                    end = BARS_AT + length + 6.0,
                    rate = HumanCount(rate as u64),
                );
            }
        }
        let (footer, height) = (y + ROW + 10, y + 2 * ROW + 4);
        let conditions = self.conditions.replace('&', "&amp;").replace('<', "&lt;");
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
             viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='13' fill='#212529'>\n\
             <rect width='100%' height='100%' fill='#fff'/>\n{shapes}\
             <text x='16' y='{footer}' font-size='11' fill='#666'>{conditions}</text>\n</svg>\n"
        )
    }
}
