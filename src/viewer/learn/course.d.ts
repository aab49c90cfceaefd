/** The lessons of examples/lessons/course.mjs, which the build puts in. */
declare const COURSE: import('../../model/lesson.ts').Lesson[];
