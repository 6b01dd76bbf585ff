//! Draws the ratios as bars on a logarithmic scale, in SVG.

use std::fmt::Write;

const ROW_HEIGHT: f64 = 18.0;
const TOP: f64 = 30.0;
/// Where a ratio of 1 lies, and how much further each doubling does.
const EVEN_X: f64 = 500.0;
const DOUBLING_WIDTH: f64 = 70.0;

pub fn draw(ratios: &[(String, f64)]) -> String {
    let x = |ratio: f64| EVEN_X + DOUBLING_WIDTH * ratio.clamp(0.3, 24.0).log2();
    let height = TOP + ROW_HEIGHT * ratios.len() as f64 + 8.0;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 880 {height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='18' font-weight='bold'>Native time over pgsub's time</text>\n"
    );
    for mark in [0.5, 1.0, 2.0, 4.0, 8.0, 16.0] {
        let (x, bottom) = (x(mark), height - 4.0);
        writeln!(
            svg,
            "<path d='M{x} 24V{bottom}' stroke='#ccc'/><text x='{x}' y='18' text-anchor='middle'>{mark}x</text>"
        )
        .unwrap();
    }
    for (row, (work, ratio)) in ratios.iter().enumerate() {
        let (y, end) = (TOP + ROW_HEIGHT * row as f64 + 8.0, x(*ratio));
        let (colour, baseline, label_x) = (if *ratio < 1.0 { "#c44" } else { "#369" }, y + 4.0, end.max(EVEN_X) + 4.0);
        writeln!(
            svg,
            "<text x='8' y='{baseline}'>{work}</text><path d='M{EVEN_X} {y}H{end:.0}' stroke='{colour}' stroke-width='12'/>\
             <text x='{label_x:.0}' y='{baseline}'>{ratio:.1}x</text>"
        )
        .unwrap();
    }
    svg + "</svg>\n"
}
