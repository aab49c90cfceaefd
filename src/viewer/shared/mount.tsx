import { type ComponentChild, render } from 'preact';
import { Masthead } from './masthead.tsx';
import './theme.css';

function Damaged() {
  return (
    <>
      <Masthead page="" facts={[]} />
      <main>
        <h1>This report is incomplete.</h1>
        <p class="lead">Its data is missing or was cut off. Copy the file again, or write a new one with --html.</p>
      </main>
    </>
  );
}

/** Reads the data that follows the page's script, and shows it. */
export function mount<Data>(show: (data: Data) => ComponentChild): void {
  const app = document.getElementById('app')!;
  let data: Data;
  try {
    data = JSON.parse(document.getElementById('data')?.textContent ?? '');
  } catch {
    render(<Damaged />, app);
    return;
  }
  render(show(data), app);
}
