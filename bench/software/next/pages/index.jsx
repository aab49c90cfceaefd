export const getServerSideProps = () => ({ props: { rows: Array.from({ length: 30_000 }, (_, id) => ({ id })) } });

export default function Page({ rows }) {
  return (
    <ul>
      {rows.map(({ id }) => (
        <li key={id}>Row {id}</li>
      ))}
    </ul>
  );
}
