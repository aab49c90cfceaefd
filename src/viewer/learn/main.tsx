import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { LearnData } from '../../learn/protocol.ts';
import { Masthead } from '../shared/masthead.tsx';
import { mount } from '../shared/mount.tsx';
import { CourseNav } from './course-nav.tsx';
import { type Exercise, exercisesOf } from './exercise.ts';
import { OrderBench } from './order-bench.tsx';
import { load, store } from './progress.ts';
import { StallBench } from './stall-bench.tsx';
import { useDraft } from './workbench.tsx';
import '../order/order.css';
import './learn.css';

const LAST_OPENED = 'last-opened';

function Bench({ exercise, onProgress }: { exercise: Exercise; onProgress: () => void }) {
  const draft = useDraft(exercise, onProgress);
  return exercise.lesson?.suspects ? (
    <StallBench draft={draft} lesson={exercise.lesson} />
  ) : (
    <OrderBench draft={draft} />
  );
}

function LearnPage({ data }: { data: LearnData }) {
  const exercises = useMemo(() => exercisesOf(data), []);
  const [home] = useState(() => (data.followed ? 'file' : load(LAST_OPENED).name));
  const addressed = () => exercises.find(({ id }) => id === (location.hash.slice(1) || home)) ?? exercises[0]!;
  const [open, setOpen] = useState(addressed);
  const [, setDoneCount] = useState(0);
  const isFirst = useRef(true);
  useLayoutEffect(() => addEventListener('hashchange', () => setOpen(addressed)), []);
  useLayoutEffect(() => {
    document.title = `${open.title} · loopscope learn`;
    if (!open.isFollowed) store(LAST_OPENED, { name: open.id });
    // The link that led here has gone with its lesson, and the keyboard's place with it.
    if (!isFirst.current && document.activeElement === document.body) {
      document.querySelector('h1')!.focus();
      scrollTo(0, 0);
    }
    isFirst.current = false;
  }, [open]);

  return (
    <>
      <Masthead page="Learn" facts={[`Node ${data.nodeVersion}`]}>
        <CourseNav exercises={exercises} open={open} onOpen={({ id }) => (location.hash = id)} />
      </Masthead>
      <Bench key={open.id} exercise={open} onProgress={() => setDoneCount((count) => count + 1)} />
    </>
  );
}

mount((data: LearnData) => <LearnPage data={data} />);
