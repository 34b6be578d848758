//! Charts, as SVG. They hold only numbers and times, and the style sheet gives them their colours.

use drey_api::Time;
use maud::{Markup, PreEscaped, html};
use plotters::coord::types::RangedCoordi64;
use plotters::prelude::*;

const SIZE: (u32, u32) = (480, 170);

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordi64, RangedCoordi64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A value at a time.
pub(crate) type Point = (Time, i64);

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// Each value is measured by itself.
    Dots,
    /// Each value holds until the next.
    Steps,
}

/// `points` are oldest first. The caption has the last value, for those who do not see the picture.
pub(crate) fn chart(title: &str, shape: Shape, points: &[Point], label: fn(i64) -> String) -> Markup {
    let (Some((_, last)), mut svg) = (points.last(), String::new()) else { return html! {} };
    let points: Vec<_> = points.iter().map(|(time, value)| (time.millis(), *value)).collect();
    let drawn = draw(&mut svg, shape, &points, label);
    html! {
        figure.chart {
            figcaption { (title) " " strong { (label(*last)) } }
            @match drawn {
                Ok(()) => div aria-hidden="true" { (PreEscaped(svg)) },
                Err(error) => p.bad { "The chart cannot be drawn: " (error) },
            }
        }
    }
}

fn draw(svg: &mut String, shape: Shape, points: &[(i64, i64)], label: fn(i64) -> String) -> Drawn {
    // A tenant's JobManager chooses the numbers.
    let points: Vec<_> = points.iter().map(|(x, y)| ((*x).clamp(0, 1 << 46), (*y).clamp(0, 1 << 52))).collect();
    let times = || points.iter().map(|(time, _)| *time);
    let (first, last) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
    let (margin, top) = (((last - first) / 20).max(1000), points.iter().map(|(_, y)| *y).max().unwrap_or(0));
    let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut plot = ChartBuilder::on(&area)
        .margin(8)
        .margin_right(24)
        .x_label_area_size(22)
        .y_label_area_size(64)
        .build_cartesian_2d(first - margin..last + margin, 0..top + top / 5 + 1)?;
    plot.configure_mesh()
        .disable_x_mesh()
        // With no light line, plotters searches for a scale for ever.
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .x_labels(4)
        .y_labels(4)
        .label_style(("sans-serif", 14))
        .x_label_formatter(&|millis| time_of_day(*millis))
        .y_label_formatter(&|value| label(*value))
        .draw()?;
    draw_series(&mut plot, shape, &points)?;
    area.present()
}

fn draw_series(plot: &mut Plot<'_, '_>, shape: Shape, points: &[(i64, i64)]) -> Drawn {
    let line: Vec<_> = match shape {
        Shape::Dots => points.into(),
        Shape::Steps => points.windows(2).flat_map(|pair| [pair[0], (pair[1].0, pair[0].1), pair[1]]).collect(),
    };
    plot.draw_series(LineSeries::new(line, BLUE.stroke_width(2)))?;
    plot.draw_series(points.iter().map(|point| Circle::new(*point, 3, BLUE.filled()))).map(drop)
}

/// In UTC.
fn time_of_day(millis: i64) -> String {
    let seconds = (millis / 1000).rem_euclid(86_400);
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_numbers_can_be_drawn() {
        for values in [&[0][..], &[i64::MIN, i64::MAX], &[5, 5]] {
            let points: Vec<_> = values.iter().map(|it| (Time::from_millis(*it), *it)).collect();
            let markup = chart("Size", Shape::Steps, &points, |it| it.to_string()).into_string();
            assert_eq!(markup.matches("<circle").count(), values.len(), "{markup}");
        }
    }
}
