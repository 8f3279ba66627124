import { type Group, type Measure, sum } from "../../state/usage";
import { calendarDay, figure } from "../../text/format";

interface Props {
  days: string[];
  series: Group[];
  measure: Measure;
}

/** The least of 1, 2, 4, 6 and 8 times a power of ten that is not below a value, so that its half is round too. */
function axisTop(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10) * power;
}

const tick = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });

/** A stacked bar for each day. DailyTable has the same figures for those who cannot see it. */
export function Chart({ days, series, measure }: Props) {
  const top = axisTop(Math.max(...sum("", series).daily));
  // Four dates fit on a phone.
  const daysPerLabel = Math.ceil(days.length / 4);
  const height = (value = 0) => (100 * value) / top;
  return (
    <figure class="chart">
      <div class="plot" role="img" aria-label={`A chart of ${measure} by day. The tables below have its figures.`}>
        <div class="y-axis">
          {[top, top / 2, 0].map((value) => (
            <span key={value}>{tick.format(value)}</span>
          ))}
        </div>
        <svg viewBox={`0 0 ${days.length} 100`} preserveAspectRatio="none" aria-hidden="true">
          <path d={`M0 0h${days.length}M0 50h${days.length}M0 100h${days.length}`} />
          {days.map((day, x) => {
            let y = 100;
            return series.map(({ name, daily }, at) => {
              y -= height(daily[x]);
              return daily[x] ? (
                <rect key={`${day} ${name}`} class={`series-${at}`} x={x + 0.12} y={y} width={0.76} height={height(daily[x])}>
                  <title>{`${calendarDay(day)}, ${name}: ${figure(daily[x], measure)}`}</title>
                </rect>
              ) : null;
            });
          })}
        </svg>
        <div class="x-axis">
          {days.map((day, at) => (
            <span key={day}>{(days.length - 1 - at) % daysPerLabel === 0 && calendarDay(day)}</span>
          ))}
        </div>
      </div>
      <figcaption>
        {series.map(({ name }, at) => (
          <span key={name}>
            <i class={`series-${at}`} />
            <bdi>{name}</bdi>
          </span>
        ))}
      </figcaption>
    </figure>
  );
}

/** It leaves out the days on which nothing was spent. */
export function DailyTable({ days, series, measure }: Props) {
  const columns = [...series, sum("Total", series)];
  const spending = days.map((day, at) => ({ day, at })).filter(({ at }) => columns.at(-1)?.daily[at]);
  return (
    <section class="figures" aria-label="Figures by day" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">Day</th>
            {columns.map(({ name }) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {spending.reverse().map(({ day, at }) => (
            <tr key={day}>
              <th scope="row" class="day">
                {calendarDay(day)}
              </th>
              {columns.map(({ name, daily }) => (
                <td key={name}>{figure(daily[at] ?? 0, measure)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
